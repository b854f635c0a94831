#pragma once

#include "grammar/readings.h"
#include "grammar/reasoning.h"
#include "grammar/syntax.h"
#include "grammar/token_masks.h"

namespace llamarunner {

// The rules by which a spec's texts refer to its schemas.
inline constexpr const char* kAnswerRule = "schema-of-answer";
inline std::string argumentsRule(size_t tool) { return "schema-of-tool-" + std::to_string(tool); }

struct GrammarSpec {
  std::vector<std::string> texts;  // GBNF, of which the output follows any one
  // The tables of compiled schemas.
  std::vector<std::string> tools;
  std::string answer;
  Syntax toolSyntax;
  std::string path = "grammar";  // the option to blame
  // The end of the prompt, which the grammar must match before the first generated token.
  std::string prefill;
  // Control tokens that it may match by their text.
  std::set<Token> controlTokens;
  // A grammar with triggers is lazy: it constrains nothing until one appears outside reasoning.
  std::vector<std::string> triggerWords;
  std::vector<std::string> triggerPatterns;
  Tokens triggerTokens;
  ReasoningTracker reasoning;
};

// Follows the output through a GBNF grammar. A copy shares its automaton, so one thread uses both.
class Grammar {
 public:
  Grammar(const Vocabulary& vocabulary, std::shared_ptr<const GrammarRules> rules,
          GrammarSpec spec);

  // The name of the option that the grammar came from, for errors.
  const std::string& path() const { return spec_->path; }
  const std::shared_ptr<const GrammarRules>& rules() const { return rules_; }
  bool isActive() const { return isActive_; }
  // Only an end-of-generation token can follow.
  bool isFinished() const;
  bool allows(Token token) const;
  // The same for a token whose first bytes are the prompt's, so that only `rest` is output.
  bool allowsRest(Token token, std::string_view rest) const;
  // The same for the whole vocabulary at once. The grammar must be active.
  TokenSet allowedTokens() const;
  // Refuses, by their first byte, most of the tokens that `allows` would.
  TokenFilter quickFilter() const;
  // Adds a superset of the allowed tokens. Returns false if there are too many to list.
  bool listNext(Tokens& tokens) const;
  // Whether a schema's number could go on here.
  bool isInNumber() const;
  // If the refused token `wish` would end a number or a free string, returns a filter for the other
  // tokens that end it. Otherwise returns null.
  TokenFilter endingFilter(Token wish) const;
  // Adds the tokens that such a filter may pass. Returns false if there are too many to list.
  bool listEndings(Tokens& tokens) const;
  // The text that has to come next, if it is ASCII.
  std::string forcedText(size_t limit) const;
  // What would come next if a schema's value were laid out as usual, and in the schema's order.
  std::string likelyText(size_t limit) const;

  // The token must be allowed, and must not end generation.
  void accept(Token token);
  void acceptRest(Token token, std::string_view rest);

 private:
  struct Position {
    GrammarAutomaton::State state = GrammarAutomaton::kDead;
    std::string unfinished;  // the first bytes of a character
    Readings readings;       // only if the rules have scopes
  };

  // With `isExact` these step the Readings, which catch repeats, instead of the faster automaton.
  Position afterText(std::string_view text, bool isExact) const;
  Position after(Token token, std::string_view piece, bool isExact) const;
  void advance(Token token, std::string_view piece);
  bool fits(Token token, std::string_view piece) const;
  std::span<const Token> startingWith(char byte) const;
  bool listFrom(GrammarAutomaton::State state, std::span<const Token> sorted, size_t depth,
                Tokens& tokens) const;
  void renew();
  void acceptPrefill();
  size_t findTrigger(Token token) const;
  void awaitTrigger(Token token);

  const Vocabulary& vocabulary_;
  std::shared_ptr<const GrammarSpec> spec_;
  std::shared_ptr<const GrammarRules> rules_;
  std::shared_ptr<GrammarAutomaton> automaton_;
  std::shared_ptr<TokenMasks> masks_ = std::make_shared<TokenMasks>();
  Position position_;
  bool isActive_;
  std::vector<TriggerPattern> triggerPatterns_;
  // The output in which a trigger may have started.
  Tokens awaitedTokens_;
  std::string awaitedText_;
  ReasoningTracker reasoning_;
  char lastByte_ = 0;
};

}  // namespace llamarunner
