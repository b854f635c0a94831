// The runner's methods. Each is prepared on a thread of one of the runtime's pools, where parsing,
// templates, tokenizing and compiling grammars hold up neither the event loop nor the streams.
// There it answers its call, or hands a job to the engine thread.
#pragma once

#include "runtime/runtime.h"

namespace llamarunner {

// Never waits. `params` is validated JSON.
void submitCall(Runtime& runtime, const CallPtr& call, const std::string& method,
                std::string params, std::shared_ptr<const Source> source);

}  // namespace llamarunner
