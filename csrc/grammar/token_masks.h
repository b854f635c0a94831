// Which tokens the automaton takes in a state, for samplers that look at the whole vocabulary.
#pragma once

#include "base/token_set.h"
#include "grammar/automaton.h"
#include "model/vocabulary.h"

namespace llamarunner {

// Inside a string that takes most characters.
inline bool isOpenText(const GrammarAutomaton::Outlook& outlook) {
  return outlook.isInText && outlook.ascii.count() > GrammarAutomaton::kAscii / 2;
}

struct TokenMask {
  // Under rules with scopes, these stay within an open string, and so end no key or item.
  TokenSet taken;
  Tokens undecided;
};

class TokenMasks {
 public:
  // Valid until the next call.
  const TokenMask& in(GrammarAutomaton::State state, GrammarAutomaton& automaton,
                      const Vocabulary& vocabulary);
  // Call when the states get new numbers.
  void clear() { known_.clear(); }

 private:
  std::unordered_map<GrammarAutomaton::State, TokenMask> known_;
};

}  // namespace llamarunner
