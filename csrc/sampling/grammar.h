#pragma once

#include <llama-grammar.h>

#include <bitset>

#include "sampling/candidates.h"

namespace llamarunner {

struct GrammarSpec {
  std::string text;
  std::string path = "grammar";  // the option to blame
  // Text of the prompt that the grammar describes too.
  std::string prefill;
  // Control tokens that it may match by their text.
  std::set<Token> controlTokens;
  // With any trigger, it constrains nothing until one is met outside the reasoning.
  std::vector<std::string> triggerPatterns;
  Tokens triggerTokens;
  std::string reasoningStart;
  std::vector<std::string> reasoningEnds;
};

// The engine's GBNF matcher, with its aborts and its prints to stderr kept out of reach.
class Grammar {
 public:
  Grammar(const Vocabulary& vocabulary, GrammarSpec spec);

  bool isActive() const { return !state_.awaiting_trigger; }
  // Only an end-of-generation token can follow.
  bool isFinished() const;
  bool allows(Token token) const;
  void removeForbidden(Candidates& candidates) const;
  // Refuses, by their first byte, most of the tokens that `removeForbidden` would.
  TokenFilter quickFilter() const;
  // The text that has to come next, if it is ASCII.
  std::string forcedText(size_t limit) const;

  // The token must be allowed, and must not end generation.
  void accept(Token token);

 private:
  void followReasoning(const std::string& text);

  const Vocabulary& vocabulary_;
  std::shared_ptr<const GrammarSpec> spec_;
  llama_grammar state_;
  bool isReasoning_ = false;
  std::string recentText_;
};

}  // namespace llamarunner
