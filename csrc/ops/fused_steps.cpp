#include "ops/fused_steps.h"

#include <ggml-backend-impl.h>
#include <llama-context.h>

#include "base/scoped.h"
#include "internals/model_internals.h"
#include "ops/stage_plan.h"
#include "ops/weight_buffer.h"

namespace llamarunner {
namespace {

using ComputeGraph = ggml_status (*)(ggml_backend_t, ggml_cgraph*);

std::atomic<ComputeGraph> computeAsItIs;
thread_local FusedSteps* currentSteps = nullptr;

}  // namespace

FusedSteps::FusedSteps(llama_context* context)
    : outputMatrix_(internals::outputMatrix(llama_get_model(context))) {
  ggml_backend_sched_t scheduler = context->get_sched();
  if (!context->get_cparams().cb_eval_user_data || ggml_backend_sched_get_n_backends(scheduler) > 1)
    return;
  plan_ = std::make_unique<StagePlan>();
  backend_ = ggml_backend_sched_get_backend(scheduler, 0);
  computeAsItIs = std::exchange(backend_->iface.graph_compute, compute);
}

FusedSteps::~FusedSteps() = default;

void FusedSteps::during(const std::function<void()>& work) {
  const Scoped<FusedSteps*> current(currentSteps, this);
  work();
}

ggml_status FusedSteps::compute(ggml_backend_t backend, ggml_cgraph* graph) {
  FusedSteps* steps = currentSteps;
  if (!steps || steps->backend_ != backend || graph->uid == 0)
    return computeAsItIs.load()(backend, graph);
  if (const std::pair source(graph->uid, layoutChanges()); source != steps->source_) {
    steps->source_ = {};
    steps->plan_->rewrite(*graph, steps->outputMatrix_);
    steps->source_ = source;
  }
  return computeAsItIs.load()(backend, &steps->plan_->start());
}

}  // namespace llamarunner
