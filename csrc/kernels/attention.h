#pragma once

#include <ggml.h>

namespace llamarunner {

// This thread's share of a GGML_OP_FLASH_ATTN_EXT. If the op is not one that the kernel takes,
// every thread returns false and writes nothing.
bool computeAttention(const ggml_tensor& op, int thread, int threadCount);

}  // namespace llamarunner
