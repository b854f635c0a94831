// A product of weights and a batch of tokens, and the parts that workers take of it.
#pragma once

#include <span>

#include "kernels/panels.h"

namespace llamarunner {

// Each output is one input times one expert's matrix. A dense layer has one expert.
struct Product {
  Matrix matrix;
  int64_t experts;
  const std::byte* weights;
  bool isInterleaved;  // or else it is interleaved again for each product, a chunk at a time
  int64_t inputs;
  int64_t outputs;  // a multiple of `inputs`: consecutive ones share an input
  std::function<const float*(int64_t input)> input;  // `matrix.columns` values
  std::function<int32_t(int64_t output)> expertOf;   // -1 gives zeros
  bool isRouted;                                     // the experts differ from step to step
  float* output;                                     // `matrix.rows` values for each
  // If not empty, only these panels are computed. In ascending order.
  std::span<const int32_t> panels;
  bool mayRound = false;  // F16 weights: see rounded_tile.h
};

// Outputs of one expert that share one decoding of its weights. More would push their inputs out of
// the cache.
inline constexpr int64_t kBandOutputs = 64;

// Some strips of rows, times one band of outputs.
struct Assignment {
  const std::byte* weights;  // the expert's
  std::span<const int32_t> outputs;
  Range strips;
  // For prefetching: all the strips of this band that the worker expects to do, and the weights
  // that it expects to read after those.
  Range expected;
  std::span<const std::byte> next;
};

}  // namespace llamarunner
