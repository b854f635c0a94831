// A grammar as a deterministic automaton that is built while it is used.
//
// A state is a set of stacks (see stacks.h). States and steps are remembered, so checking a token
// mostly costs one table look-up for each byte. The engine's matcher instead tries the readings one
// by one, which takes exponential time on an ambiguous grammar, and it lets malformed UTF-8
// through.
//
// It ignores scopes (rules.h), so it lets a key or an item repeat; the Readings class checks that.
// Any method may throw as those of StackTable do.
#pragma once

#include <array>
#include <bitset>
#include <unordered_map>

#include "grammar/stacks.h"

namespace llamarunner {

// Any method may throw as those of StackTable do.
class GrammarAutomaton {
 public:
  using State = uint32_t;
  static constexpr State kDead = 0;
  static constexpr size_t kAscii = 128;

  struct Outlook {
    std::bitset<kAscii> ascii;  // the ASCII characters that can come next
    bool takesWideCharacter = false;
    bool takesNamedToken = false;
    bool isInText = false;
    bool canEnd = false;
  };

  GrammarAutomaton(std::shared_ptr<const GrammarRules> rules, std::string path);

  StackTable& table() { return table_; }
  const Stacks& stacksOf(State state) const { return *states_[state].stacks; }
  // Opens any stacks that are not ready.
  State stateOf(Stacks stacks);
  // Takes ready stacks as they are, without opening them further.
  State stateOfReady(Stacks stacks);

  State start();
  const Outlook& outlook(State state) const { return states_[state].outlook; }
  State afterCharacter(State state, uint32_t code) {
    const State known = code < kAscii ? states_[state].afterAscii[code] : kUnknown;
    return known != kUnknown ? known : learnCharacter(state, code);
  }
  // The readings in which a `<token>` element matches, together with those of `other`.
  State afterNamedToken(State state, Token token, State other);
  bool takesCharacterIn(State state, uint32_t first, uint32_t last) const;
  // Whether a `<token>` element names it. Such a token never matches by its text.
  bool isNamed(Token token) const;

  bool isCrowded() const;
  // Forgets every state, and every stack but these, which get new numbers.
  void keepOnly(std::span<Stack> stacks);

 private:
  static constexpr State kUnknown = UINT32_MAX;

  struct Node {
    const Stacks* stacks;
    Outlook outlook;
    std::array<State, kAscii> afterAscii;
  };

  void addToOutlook(Stack stack, Outlook& outlook);
  State learnCharacter(State state, uint32_t code);

  StackTable table_;
  std::vector<Node> states_;
  std::map<Stacks, State> stateIds_;
  std::unordered_map<uint64_t, State> afterWide_;
  size_t storedStacks_ = 0;
};

}  // namespace llamarunner
