// ggml's CPU back end is linked statically, or is a module that is chosen at run time. Only these
// of its symbols exist in both builds, because cpu_backend.cpp forwards them to the module:
//
//   ggml_backend_cpu_get_extra_buffer_types, and the two classes of traits.h
//   ggml_barrier
//   ggml_get_type_traits_cpu
//   ggml_graph_compute, ggml_graph_plan
//   ggml_threadpool_new, ggml_threadpool_free
//
// All of ggml.h and ggml-backend.h may be used as well.
#pragma once

#include <ggml-cpu.h>
#include <traits.h>

#include "kernels/worker.h"

namespace llamarunner {

// The index of the op parameter that marks a node as claimed by us. The engine leaves it zero.
inline constexpr int kIsOurs = (GGML_MAX_OP_PARAMS / sizeof(int32_t)) - 1;

// The tensor that this one is a view of, or else itself.
inline ggml_tensor& wholeOf(ggml_tensor* tensor) {
  return tensor->view_src ? *tensor->view_src : *tensor;
}

// Takes operations from ggml's CPU back end. It is no real buffer type: no weights are placed in
// it.
class OpHook : public ggml::cpu::extra_buffer_type, public ggml::cpu::tensor_traits {
 public:
  bool supports_op(ggml_backend_dev_t /*device*/, const ggml_tensor* /*op*/) override {
    return false;
  }

  bool work_size(int /*threads*/, const ggml_tensor* /*op*/, size_t& /*size*/) override {
    return false;
  }
};

// What stands for a hook in ggml's list of extra buffer types.
template <class Hook>
ggml_backend_buffer_type_t listEntryFor(ggml_backend_dev_t cpu) {
  static ggml_backend_buffer_type entry{ggml_backend_cpu_buffer_type()->iface, cpu,
                                        static_cast<ggml::cpu::extra_buffer_type*>(new Hook)};
  return &entry;
}

inline Worker workerOf(const ggml_compute_params& params) {
  return {.index = params.ith,
          .count = params.nth,
          .scratch = static_cast<std::byte*>(params.wdata),
          .waitForAll = [&params] { ggml_barrier(params.threadpool); }};
}

}  // namespace llamarunner
