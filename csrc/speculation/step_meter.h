// Learns what a step costs on this machine, with this model, from the steps that run anyway.
#pragma once

#include <algorithm>
#include <utility>

#include "speculation/step_cost.h"

namespace llamarunner {

class StepMeter {
 public:
  explicit StepMeter(StepCost assumed) : cost_(assumed) {}

  const StepCost& cost() const { return cost_; }

  // Call after a step that only decoded `tokens` tokens of one stream.
  void record(size_t tokens, double ms) {
    const size_t before = std::exchange(lastTokens_, tokens);
    if (before == 0) return;
    if (tokens == 1 && before == 1) {
      plainMs_ = plainAge_ > kStaleAfter ? ms : plainMs_ * pull(ms / plainMs_, 0.25);
      plainAge_ = 0;
      return;
    }
    if (++plainAge_ > kStaleAfter) return;
    const double expected = cost_.of(tokens) + (tokens != before ? cost_.reshaping : 0);
    const double correction = pull(ms / plainMs_ / expected, 0.2);
    if (tokens == 1) {
      cost_.reshaping = std::clamp((expected * correction) - 1, 0.0, 2.0);
    } else {
      cost_.eachToken = std::clamp(cost_.eachToken * correction, 0.005, kDearestToken);
    }
  }

  // After any other step. What follows it may be another stream, at another depth.
  void skip() {
    lastTokens_ = 0;
    plainAge_ = kStaleAfter + 1;
  }

 private:
  // A step's time drifts with the stream's length and the machine's load.
  static constexpr size_t kStaleAfter = 32;
  // A cap low enough that sure guesses are still sent, so an overestimate can be corrected.
  static constexpr double kDearestToken = 0.6;

  // A damped and clamped `ratio`, because one slow step says little about the model.
  static double pull(double ratio, double rate) {
    return std::pow(std::clamp(ratio, 1 / 1.5, 1.5), rate);
  }

  StepCost cost_;
  double plainMs_ = 0;  // a step of one token, after another such
  size_t plainAge_ = kStaleAfter + 1;
  size_t lastTokens_ = 0;
};

}  // namespace llamarunner
