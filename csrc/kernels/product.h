// A product of weights and a batch of tokens, and how it is divided among threads.
#pragma once

#include <span>

#include "kernels/panels.h"
#include "kernels/work_share.h"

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
  float* output;                                     // `matrix.rows` values for each
  // If not empty, only the panels with these rows are computed, and other rows are minus infinity.
  // Only worker 0 reads this.
  std::span<const int32_t> wantedRows;
};

// Outputs of one expert that share one decoding of its weights. More would push their inputs out of
// the cache.
inline constexpr int64_t kBandOutputs = 64;

struct Band {
  int32_t expert;
  int32_t first;  // in `ProductPlan::order`
  int32_t count;
};

// The shared part of a product's scratch memory. A task is one band times one strip of rows.
struct ProductPlan {
  ProductPlan(const Product& product, int workers, Arena& arena);

  // One worker calls this, before any takes a task.
  void assign(const Product& product, int64_t strips, int workers) const;

  WorkShare* shares;  // by worker
  Band* bands;
  int32_t* order;  // the outputs, sorted by expert
  int32_t* cursors;
  bool* isNarrowed;
  bool* isWanted;  // by panel; set only if `isNarrowed`
};

}  // namespace llamarunner
