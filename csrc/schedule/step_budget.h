// How much background work may come between two tokens of a live stream.
#pragma once

#include <algorithm>
#include <cstddef>

namespace llamarunner {

// The time that one piece of background work may take. A stream may wait ten of its own steps or
// 250 ms, whichever is longer, and this leaves room for its own step and for a wrong forecast.
class StepBudget {
 public:
  double decodeMs() const { return decodeMs_; }
  double milliseconds() const { return std::max(kDelayMs, kStepsOfDelay * decodeMs_); }

  // After a step that only decoded.
  void recordDecode(double ms) {
    // One slow step says more about the machine than about the model.
    decodeMs_ = decodeMs_ == 0 ? ms : (0.8 * decodeMs_) + (0.2 * std::min(ms, 2 * decodeMs_));
  }

 private:
  static constexpr double kStepsOfDelay = 6;
  static constexpr double kDelayMs = 130;

  double decodeMs_ = 0;
};

// Turns that time into a number of tokens, for one kind of work. A token's cost grows with its
// position and falls with the size of its batch, so slices start small and at most double.
class TokenPacer {
 public:
  size_t allowance(double budgetMs) const {
    if (tokenMs_ == 0) return kFirst;
    const auto tokens = std::min(ceiling_, static_cast<size_t>(budgetMs / tokenMs_));
    return std::max(kFewest, tokens - (tokens % 4));  // whole tiles suit the matrix kernels
  }

  void record(size_t tokens, double ms) {
    if (tokens < kFewest) return;
    tokenMs_ = ms / static_cast<double>(tokens);
    ceiling_ = std::max(kFirst, 2 * tokens);
  }

  // Call after a step with no such work: the next prompt may cost more, so start smaller.
  void relax() { ceiling_ = std::max(kFirst, ceiling_ * 3 / 4); }

 private:
  static constexpr size_t kFewest = 4;
  static constexpr size_t kFirst = 16;

  double tokenMs_ = 0;
  size_t ceiling_ = kFirst;
};

}  // namespace llamarunner
