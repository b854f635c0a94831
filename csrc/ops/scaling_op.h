// Multiplies each row by a number of its own, as a mixture does with its experts' outputs. ggml
// treats that as many rows of one column, and spends a sixth of such a model's prompt on it.
#pragma once

#include <ggml-backend.h>

namespace llamarunner {

// The hook for ggml's list of extra buffer types.
ggml_backend_buffer_type_t scalingHook(ggml_backend_dev_t cpu);

}  // namespace llamarunner
