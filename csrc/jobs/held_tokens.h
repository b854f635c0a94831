// A stream's newest tokens, kept from its caller while they may turn out to be a false start.
#pragma once

#include <deque>

#include "chat/false_starts.h"
#include "grammar/grammar.h"

namespace llamarunner {

class HeldTokens {
 public:
  HeldTokens(const Vocabulary& vocabulary, FalseStarts starts)
      : vocabulary_(vocabulary), starts_(std::move(starts)) {}

  const FalseStarts& starts() const { return starts_; }
  bool isEmpty() const { return held_.empty(); }
  std::optional<Token> first() const {
    return isEmpty() ? std::nullopt : std::optional(held_[0].token);
  }
  std::optional<Grammar> grammarBefore() const {
    return isEmpty() ? std::nullopt : held_[0].grammar;
  }

  // The false start that this token would complete, or null.
  const FalseStart* completedBy(Token token, bool isLastToken) const;
  // Whether the held text plus this token is a prefix of a call's opening tag, or starts with one.
  bool opensCall(Token token) const;
  // Whether the held text is an opening tag quoted in prose, judging by the refused token after it.
  bool mentionsOpening(Token token) const;

  // Holds the token, and releases any that cannot be a false start. `grammar` is from before it.
  Tokens add(Token token, const std::optional<Grammar>& grammar);
  // Gives all the tokens, the oldest first.
  Tokens takeAll();
  // What comes next is the start of the reply, as it is after the reasoning.
  void restart() { isFirst_ = true; }
  void stopWatching() {
    starts_ = {};
    repeats_ = 0;
  }

 private:
  struct Held {
    Token token;
    size_t length;                   // of its text, without blanks
    std::optional<Grammar> grammar;  // as it was before the token
  };

  void watchForRepeats(std::string_view text);
  std::string textWith(Token token) const;
  size_t suspectFrom(std::string_view text) const;

  const Vocabulary& vocabulary_;
  FalseStarts starts_;
  CallSplitter calls_;
  // How many calls repeat an earlier one. A deliberate repeat, as for two dice, is soon followed by
  // the list's end, so everything from the first repeat is held until then.
  size_t repeats_ = 0;
  std::deque<Held> held_;
  std::string text_;
  bool isFirst_ = true;  // only blanks came before the held tokens
};

}  // namespace llamarunner
