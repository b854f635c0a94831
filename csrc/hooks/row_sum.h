// For ggml's norms, which add up a row one value after another, each waiting for the last.
#pragma once

#include <cstdint>

namespace llamarunner::hooks {

// Of `term(index)` for each index below `count`. In doubles, so the order hardly shows in a float.
template <class Term>
double rowSum(int64_t count, const Term& term) {
  constexpr int kSums = 16;
  double sums[kSums] = {};
  int64_t at = 0;
  for (; at + kSums <= count; at += kSums) {
    for (int lane = 0; lane < kSums; ++lane) sums[lane] += term(at + lane);
  }
  for (int half = kSums / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
  }
  for (; at < count; ++at) sums[0] += term(at);
  return sums[0];
}

}  // namespace llamarunner::hooks
