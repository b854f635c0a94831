#pragma once

#include "model/model.h"

namespace llamarunner {

// The context options, checked against the model and turned into values that the engine survives.
struct ContextSettings {
  ContextSettings(const llama_model* model, const ContextOptions& options);

  size_t nCtx;       // our limit for each stream; the engine's own is padded
  size_t stepLimit;  // the most tokens in one step
  llama_context_params params;
};

// Throws an OptionError if the context cannot be made.
llama_context_ptr createContext(llama_model* model, llama_context_params params);

}  // namespace llamarunner
