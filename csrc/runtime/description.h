#pragma once

#include "model/context.h"
#include "model/memory_estimate.h"

namespace llamarunner {

// What `info` answers, but for the projector. `context` is null if none was made.
Info describe(const Model& model, const Fitted& fitted, const ContextSettings& settings,
              const Context* context);

}  // namespace llamarunner
