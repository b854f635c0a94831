// The parser's stacks. Each is one way to parse the text so far: a list of places in the rules,
// interned so that a number stands for it.
//
// A stack is *ready* if it is empty, or if its top matches a character or a token. Any other must
// first be *opened*, which expands its top. GrammarAutomaton caches the steps between sets of
// stacks, and Readings tracks the JSON that each stack has produced.
#pragma once

#include <span>

#include "base/types.h"
#include "grammar/rules.h"

namespace llamarunner {

using Stack = uint32_t;
using Stacks = std::vector<Stack>;

// Any method may throw an OptionError at `path`, if the grammar is too ambiguous to follow.
class StackTable {
 public:
  static constexpr Stack kEmpty = 0;

  struct Step {
    Stack stack;
    std::optional<char32_t> character;  // what it adds to the JSON
  };

  StackTable(std::shared_ptr<const GrammarRules> rules, std::string path);

  const GrammarRules& rules() const { return *grammar_; }
  const GrammarElement* top(Stack stack) const { return frames_[stack].at; }
  bool isReady(Stack stack) const;
  bool isInText(Stack stack) const;
  // False inside a container's member that skipped an earlier one, which could still come.
  bool keepsOrder(Stack stack) const;

  // These add to `out`, the preferred first.
  void start(uint32_t rule, Stacks& out) { pushAlternatives(rule, kEmpty, out); }
  // Expands the top element by one step, without consuming input.
  void open(Stack stack, Stacks& out);
  void advance(Stack stack, char32_t code, std::vector<Step>& out);
  void advanceByName(Stack stack, Token token, Stacks& out);

  bool textTakes(Stack stack, char32_t code);
  // For characters past ASCII.
  bool takesAnyIn(Stack stack, char32_t first, char32_t last) const;

  void spend(size_t work);
  void checkCount(size_t readings);
  // Gives the next token a fresh allowance of work.
  void renew() { work_ = 0; }
  bool isCrowded() const;
  // Forgets every stack but these, which get new numbers.
  void keepOnly(std::span<Stack> stacks);

 private:
  // How far a container has come.
  struct Progress {
    uint32_t count = 0;
    uint32_t marks = 0;   // the number of the set of members that have come
    uint32_t latest = 0;  // the newest member plus 1; kept out of `marks` to save making sets
    bool isAfterSeparator = false;
    bool isOutOfOrder = false;
    auto operator<=>(const Progress&) const = default;
  };
  struct Frame {
    const GrammarElement* at;
    Stack below;
    Text::Cursor cursor;
    Progress progress;
    auto operator<=>(const Frame&) const = default;
  };
  using Marks = std::vector<bool>;

  Stack push(const Frame& frame);
  Stack push(const GrammarElement* at, Stack below);
  void pushAlternatives(uint32_t rule, Stack below, Stacks& out);
  void openContainer(Frame frame, Stacks& out);
  uint32_t numberOf(const Marks& marks);

  std::shared_ptr<const GrammarRules> grammar_;
  std::string path_;
  std::vector<Frame> frames_{{nullptr, kEmpty}};
  std::map<Frame, Stack> numbers_;
  std::vector<Marks> marks_{{}};
  std::map<Marks, uint32_t> markNumbers_;
  std::vector<Text::Move> moves_;
  size_t work_ = 0;
};

}  // namespace llamarunner
