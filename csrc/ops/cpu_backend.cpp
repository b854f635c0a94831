#include "ops/cpu_backend.h"

#ifdef LLAMARUNNER_PORTABLE
#include "internals/modules.h"

#define FORWARD(function, name, ...)                                                \
  static const auto kTarget =                                                       \
      reinterpret_cast<decltype(&function)>(llamarunner::cpuModule().symbol(name)); \
  return kTarget(__VA_ARGS__)

ggml::cpu::tensor_traits::~tensor_traits() = default;
ggml::cpu::extra_buffer_type::~extra_buffer_type() = default;

std::vector<ggml_backend_buffer_type_t>& ggml_backend_cpu_get_extra_buffer_types() {
  FORWARD(ggml_backend_cpu_get_extra_buffer_types, "_Z39ggml_backend_cpu_get_extra_buffer_typesv");
}

void ggml_barrier(ggml_threadpool* threads) { FORWARD(ggml_barrier, __func__, threads); }

const ggml_type_traits_cpu* ggml_get_type_traits_cpu(ggml_type type) {
  FORWARD(ggml_get_type_traits_cpu, __func__, type);
}

ggml_status ggml_graph_compute(ggml_cgraph* graph, ggml_cplan* plan) {
  FORWARD(ggml_graph_compute, __func__, graph, plan);
}

ggml_cplan ggml_graph_plan(const ggml_cgraph* graph, int count, ggml_threadpool* threads) {
  FORWARD(ggml_graph_plan, __func__, graph, count, threads);
}

ggml_threadpool* ggml_threadpool_new(ggml_threadpool_params* params) {
  FORWARD(ggml_threadpool_new, __func__, params);
}

void ggml_threadpool_free(ggml_threadpool* threads) {
  FORWARD(ggml_threadpool_free, __func__, threads);
}
#endif
