// Sends the flash attention of the contexts that ask for it to our kernel.
#pragma once

#include <ggml-backend.h>

namespace llamarunner {

ggml_backend_buffer_type_t attentionHook(ggml_backend_dev_t cpu);

}  // namespace llamarunner
