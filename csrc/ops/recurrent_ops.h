// Sends the recurrent layers of the contexts that ask for it to our kernels.
#pragma once

#include <ggml-backend.h>

namespace llamarunner {

ggml_backend_buffer_type_t recurrenceHook(ggml_backend_dev_t cpu);

}  // namespace llamarunner
