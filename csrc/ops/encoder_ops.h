// Encoders and projectors compute many tokens at once, mostly with F16 weights. Their products may
// round those (kernels/rounded_tile.h), and their GELU is ours, as ggml looks each value up alone.
#pragma once

#include <ggml-backend.h>

namespace llamarunner {

ggml_backend_buffer_type_t geluHook(ggml_backend_dev_t cpu);

void claimEncoderNode(ggml_tensor& node);
bool mayRound(const ggml_tensor& product);

}  // namespace llamarunner
