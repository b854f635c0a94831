// Products of quantized weights and a batch of tokens, shared among threads.
#pragma once

#include <functional>

#include "kernels/panels.h"

namespace llamarunner {

struct Product {
  Matrix matrix;
  const std::byte* weights;
  bool isInterleaved;  // or else it is interleaved again for each product, a chunk at a time
  int64_t tokens;
  std::function<const float*(int64_t token)> input;  // `matrix.columns` values
  float* output;                                     // `matrix.rows` values for each token
};

struct Worker {
  int index;
  int count;
  std::byte* scratch;  // shared, and `productScratchBytes` long
  std::function<void()> waitForAll;
};

size_t productScratchBytes(const Matrix& matrix, int64_t tokens, int workers);

// Every worker calls this. A token's result depends on neither the batch nor the workers.
void computeProduct(const Product& product, const Worker& worker);

}  // namespace llamarunner
