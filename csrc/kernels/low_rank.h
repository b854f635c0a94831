// What a LoRA adapter adds to one product: the input times a matrix down to a few values, its
// *rank*, and those times a matrix back up.
#pragma once

#include <span>
#include <vector>

#include "kernels/panels.h"

namespace llamarunner {

// Both matrices are in panels of sixteen rows, a column after another, with zeros to fill the last.
struct LowRank {
  // From matrices of any type that ggml can turn into floats.
  LowRank(const ggml_tensor& down, const ggml_tensor& up);

  int64_t inputs;
  int64_t rank;
  int64_t outputs;
  bool isHalf;                    // or else they are floats
  std::vector<std::byte> panels;  // of `down`, and then of `up`
};

// Consecutive tokens with the same adapter. A token's result does not depend on the others.
struct LowRankRun {
  static constexpr size_t kMostTokens = 12;

  const LowRank& matrices;
  float scale;
  std::span<const float* const> inputs;
  std::span<float* const> outputs;  // it adds to them
  Range panels;                     // of `up`
  float* middle;                    // room for each token's `rank` values, in whole panels
};

}  // namespace llamarunner
