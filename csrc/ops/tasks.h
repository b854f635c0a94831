// Lends ggml's compute threads to work that is no graph. They still spin just after a step, so they
// start sooner than any others could.
#pragma once

#include <ggml.h>

#include <functional>

namespace llamarunner {

// Calls `task` with each index below `count`, in any order. It must not throw.
void runTasks(ggml_threadpool* pool, int threads, size_t count,
              const std::function<void(size_t)>& task);

}  // namespace llamarunner
