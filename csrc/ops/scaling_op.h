// Multiplies each row by its own factor, as a mixture of experts weights its experts' outputs. ggml
// treats that as many one-column rows, and spends a sixth of such a model's prefill on it.
#pragma once

#include <ggml-backend.h>

namespace llamarunner {

ggml_backend_buffer_type_t scalingHook(ggml_backend_dev_t cpu);

}  // namespace llamarunner
