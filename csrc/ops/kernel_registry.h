// Our CPU kernels reach the engine through ggml's hook for extra buffer types.
#pragma once

#include <ggml.h>

struct llama_context_params;

namespace llamarunner {

// Whether this CPU can run them.
bool hasOwnKernels();

// Call once, before any model is loaded. Does nothing on a CPU that the kernels are not for.
void registerKernels();

// Makes a context with these parameters run its flash attention and recurrent layers on our
// kernels, where they support the operands.
void useOwnOps(llama_context_params& params);
// For a graph that the engine builds without our hooks, as a projector's. Call before the node is
// computed on the CPU.
void claimNode(ggml_tensor& node);

}  // namespace llamarunner
