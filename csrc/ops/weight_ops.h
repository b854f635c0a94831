// The graph operations on weights: products, and looking up interleaved rows. A token
// embedding that is also the output matrix needs both, and is then in memory once.
#pragma once

#include <ggml-backend.h>

#include "kernels/product.h"

namespace llamarunner {

// The hook, and the buffer type that goes with it, for ggml's list of extra buffer types.
ggml_backend_buffer_type_t weightBufferType(ggml_backend_dev_t cpu);

// Sends the products of a weight that was not interleaved to our kernels too, if they have its
// type. Even for one token, where the engine's are faster, because those round differently.
void multiplyInPlace(ggml_tensor& weight);

// Lets the engine plan graphs with a weight that a dry run did not load.
void markUnloaded(ggml_tensor& weight);

bool isMultipliedByUs(const ggml_tensor& weight);
bool isOurProduct(const ggml_tensor& op);

// Gives the weights that ggml's kernels will read in this operation their own layout back. Call it
// for the whole graph before `productOf`, while no thread computes.
void settleLayouts(const ggml_tensor& op);
Product productOf(const ggml_tensor& op);

}  // namespace llamarunner
