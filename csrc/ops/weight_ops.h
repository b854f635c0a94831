// The graph operations on weights: products, and looking up interleaved rows. A token
// embedding that is also the output matrix needs both, and is then in memory once.
#pragma once

#include <ggml-backend.h>

#include <span>

namespace llamarunner {

// The hook, and the buffer type that goes with it, for ggml's list of extra buffer types.
ggml_backend_buffer_type_t weightBufferType(ggml_backend_dev_t cpu);

// Sends the products of a weight that was not interleaved to our kernels too, if they have its
// type. Even for one token, where the engine's are faster, because those round differently.
void multiplyInPlace(ggml_tensor& weight);

// Lets the engine plan graphs with a weight that a dry run did not load.
void markUnloaded(ggml_tensor& weight);

// While it lives, this thread's graphs compute only these rows of the weight's products, or a few
// more. ggml makes the calling thread its first worker, which is the one that plans a product.
class NarrowedProduct {
 public:
  NarrowedProduct(const ggml_tensor* weight, std::span<const int32_t> rows);
  ~NarrowedProduct();
  NarrowedProduct(const NarrowedProduct&) = delete;
  NarrowedProduct& operator=(const NarrowedProduct&) = delete;
};

bool isMultipliedByUs(const ggml_tensor& weight);

}  // namespace llamarunner
