// Sends the recurrent layers of the contexts that ask for it to our kernels.
#pragma once

#include <ggml-backend.h>

namespace llamarunner {

// The hook for ggml's list of extra buffer types. No weights are ever placed in it.
ggml_backend_buffer_type_t recurrenceHook(ggml_backend_dev_t cpu);

}  // namespace llamarunner
