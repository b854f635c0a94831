// A variant is our kernels, compiled for one instruction set.
#pragma once

#include "kernels/attention.h"
#include "kernels/low_rank.h"
#include "kernels/product.h"
#include "kernels/recurrence.h"

namespace llamarunner {

// Every worker calls a `compute` function.
struct Variant {
  const char* name;
  // Writes all panels of a matrix that is in ggml's layout.
  void (*interleave)(const Matrix& matrix, const std::byte* rows, std::byte* panels);
  int stripPanels;
  // The parts of a product: see ProductGroup. An output depends on neither the batch nor the
  // worker.
  size_t (*inputBytes)(const Product& product);
  void (*prepareInputs)(const Product& product, const Worker& worker, std::byte* inputs);
  void (*multiply)(const Product& product, const std::byte* inputs, const Assignment& work);
  void (*addLowRank)(const LowRankRun& run);
  void (*computeGelu)(const float* values, float* out, int64_t count);
  void (*computeAttention)(const Attention& attention, const Worker& worker);
  void (*computeConvolution)(const Convolution& convolution, const Worker& worker);
  void (*computeDeltaRule)(const DeltaRule& rule, const Worker& worker);
};

// The fastest that this CPU runs, or the one that LLAMARUNNER_KERNELS names. Null if it runs none.
// Throws if the variable names one that it does not run.
const Variant* chosenVariant();

// clang-format off
namespace avx2 { extern const Variant kVariant; }
namespace avx_vnni { extern const Variant kVariant; }
namespace avx512_vnni { extern const Variant kVariant; }
namespace neon { extern const Variant kVariant; }
// clang-format on

}  // namespace llamarunner
