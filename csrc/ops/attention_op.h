// Sends the flash attention of the contexts that ask for it to our kernel.
#pragma once

#include <ggml-backend.h>

namespace llamarunner {

// The hook for ggml's list of extra buffer types. No weights are ever placed in it.
ggml_backend_buffer_type_t attentionHook(ggml_backend_dev_t cpu);

bool isOurAttention(const ggml_tensor& op);

}  // namespace llamarunner
