#include "ops/tasks.h"

#include <ggml-cpp.h>

#include <atomic>

#include "ops/cpu_backend.h"

namespace llamarunner {

void runTasks(ggml_threadpool* pool, int threads, size_t count,
              const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t index = next++; index < count; index = next++) task(index);
  };
  if (count < 2 || threads < 2) return work();
  const auto run = [](ggml_tensor* /*out*/, int /*index*/, int /*count*/, void* data) {
    (*static_cast<decltype(work)*>(data))();
  };
  const ggml_context_ptr context(ggml_init({.mem_size = 4096}));
  ggml_cgraph* graph = ggml_new_graph_custom(context.get(), 1, false);
  ggml_build_forward_expand(graph, ggml_custom_4d(context.get(), GGML_TYPE_F32, 1, 1, 1, 1, nullptr,
                                                  0, run, GGML_N_TASKS_MAX, &work));
  // With all the threads, because OpenMP would end those that a smaller team leaves out.
  ggml_cplan plan = ggml_graph_plan(graph, threads, pool);
  ggml_graph_compute(graph, &plan);
}

}  // namespace llamarunner
