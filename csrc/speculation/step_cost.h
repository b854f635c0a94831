#pragma once

#include <cmath>
#include <cstddef>

namespace llamarunner {

// How long a step takes, in one-token steps. The first token waits for memory, the others for
// arithmetic.
struct StepCost {
  double eachToken;  // what one more adds to a large step
  // Our kernels multiply while weights arrive, so the first few tokens are nearly free.
  bool overlapsMemory;
  // The engine builds its graph anew whenever a step's size changes.
  double reshaping = 0.04;

  double of(size_t tokens) const {
    if (overlapsMemory) {
      return std::hypot(1, eachToken * static_cast<double>(tokens)) / std::hypot(1, eachToken);
    }
    // The engine's kernels take rows in pairs, so an odd number costs about as much as the next.
    if (tokens > 1) tokens += tokens % 2;
    return 1 + (eachToken * static_cast<double>(tokens - 1));
  }
};

}  // namespace llamarunner
