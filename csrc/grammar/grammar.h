#pragma once

#include "grammar/readings.h"
#include "grammar/reasoning.h"
#include "grammar/syntax.h"
#include "model/vocabulary.h"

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
  // Text of the prompt that the grammar describes too.
  std::string prefill;
  // Control tokens that it may match by their text.
  std::set<Token> controlTokens;
  // With any trigger, it constrains nothing until one is met outside the reasoning.
  std::vector<std::string> triggerWords;
  std::vector<std::string> triggerPatterns;
  Tokens triggerTokens;
  ReasoningTracker reasoning;
};

// Follows the output through a GBNF grammar. A copy shares its automaton, so one thread uses both.
class Grammar {
 public:
  // `rules` are those of the spec.
  Grammar(const Vocabulary& vocabulary, std::shared_ptr<const GrammarRules> rules,
          GrammarSpec spec);

  // The option that it came from.
  const std::string& path() const { return spec_->path; }
  const std::shared_ptr<const GrammarRules>& rules() const { return rules_; }
  bool isActive() const { return isActive_; }
  // Only an end-of-generation token can follow.
  bool isFinished() const;
  bool allows(Token token) const;
  // Refuses, by their first byte, most of the tokens that `allows` would.
  TokenFilter quickFilter() const;
  // Adds every token that `allows` could take, unless they are many. Then it returns false.
  bool listNext(Tokens& tokens) const;
  // Whether a schema's number could go on here.
  bool isInNumber() const;
  // `wish` is a token that is refused. If it would end a number or an open string, this passes the
  // other tokens that would. Otherwise it is null.
  TokenFilter endingFilter(Token wish) const;
  // The text that has to come next, if it is ASCII.
  std::string forcedText(size_t limit) const;
  // What would come next if a schema's value were laid out as usual, and in the schema's order.
  std::string likelyText(size_t limit) const;

  // The token must be allowed, and must not end generation.
  void accept(Token token);

 private:
  struct Position {
    GrammarAutomaton::State state = GrammarAutomaton::kDead;
    std::string unfinished;  // the first bytes of a character
    Readings readings;       // only if the rules have scopes
  };

  // With `isExact`, these follow the readings, and take the state from those.
  Position afterText(std::string_view text, bool isExact) const;
  Position after(Token token, std::string_view piece, bool isExact) const;
  void advance(Token token, std::string_view piece);
  bool fits(Token token, std::string_view piece) const;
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
