// The graph operations that read interleaved weights: products, and looking up rows. A token
// embedding that is also the output matrix needs both, and is then in memory once.
#pragma once

#include "devices/cpu_backend.h"

namespace llamarunner {

// The hook, and the buffer type that goes with it, for ggml's list of extra buffer types.
ggml_backend_buffer_type_t weightBufferType(ggml_backend_dev_t cpu);

}  // namespace llamarunner
