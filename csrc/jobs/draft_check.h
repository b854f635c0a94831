// Follows one step's rows of logits through a stream's draft. Row 0 is after the last sampled
// token, and row n after n guesses, so a row counts only while every guess before it was right.
#pragma once

#include "schedule/request.h"
#include "speculation/follower_table.h"

namespace llamarunner {

class DraftCheck {
 public:
  size_t accepted() const { return accepted_; }
  // Whether this step has given all that it can, so that its later rows are passed over.
  bool isOver() const { return isOver_; }
  void stop() { isOver_ = true; }

  // Teaches the table each row, in order. Rows after a wrong guess are as useful as any.
  void teach(FollowerTable::View table, const Sequence& sequence, Logits logits) {
    if (context_.empty()) {
      const size_t count = std::min(sequence.tokens.size(), FollowerTable::kLongestContext);
      context_.assign(sequence.tokens.end() - static_cast<ptrdiff_t>(count), sequence.tokens.end());
    }
    table.learn(context_, logits);
    if (rowsRead_ < sequence.draft.size()) context_.push_back(sequence.draft[rowsRead_++]);
  }

  // Compares the next guess with the token that was sampled, and counts the result.
  void check(const Tokens& draft, Token token, Timings& timings, Metrics& metrics) {
    if (accepted_ == 0) {
      timings.draftedTokens += static_cast<int32_t>(draft.size());
      metrics.drafts += draft.empty() ? 0 : 1;
      metrics.draftedTokens += std::ssize(draft);
    }
    isOver_ = accepted_ == draft.size() || draft[accepted_] != token;
    if (isOver_) return;
    ++accepted_;
    ++timings.acceptedTokens;
    ++metrics.acceptedTokens;
  }

 private:
  size_t accepted_ = 0;
  size_t rowsRead_ = 0;
  Tokens context_;  // the last tokens before the next row
  bool isOver_ = false;
};

}  // namespace llamarunner
