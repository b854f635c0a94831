// Makes a context compute its graphs in stages. See stage_plan.h.
#pragma once

#include <llama.h>

#include <functional>
#include <memory>

namespace llamarunner {

class StagePlan;

class FusedSteps {
 public:
  // Does nothing for a context that has a GPU or lacks our kernels.
  explicit FusedSteps(llama_context* context);
  ~FusedSteps();
  FusedSteps(const FusedSteps&) = delete;
  FusedSteps& operator=(const FusedSteps&) = delete;

  // The context's graphs are fused while this runs `work`.
  void during(const std::function<void()>& work);

 private:
  static ggml_status compute(ggml_backend_t backend, ggml_cgraph* graph);

  const ggml_tensor* outputMatrix_;
  ggml_backend_t backend_ = nullptr;
  std::unique_ptr<StagePlan> plan_;
  // What the plan was made from: the graph's id, and how often weights had changed their layout.
  std::pair<uint64_t, uint64_t> source_;
};

}  // namespace llamarunner
