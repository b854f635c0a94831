#pragma once

#include "jobs/job.h"
#include "jobs/state_file.h"
#include "model/context_settings.h"

namespace llamarunner {

// See StateFile. The first call reads the model's whole file.
uint64_t cacheLayout(const Model& model, const llama_context_params& params);

// Gets a prompt into a slot, from the cache, from a saved state or by computing it. Then it
// either saves the slot, or leaves it for later streams to find.
class StateJob final : public Job {
 public:
  // saveState
  StateJob(CallPtr call, const Model& model, const ContextSettings& settings, bool canRewind,
           const PromptOptions& options);
  // loadState
  StateJob(CallPtr call, const Model& model, const ContextSettings& settings, bool canRewind,
           const Source& source);

  void afterStep(StepContext& step) override;

 private:
  Sequence& addCachedPart(bool canRewind);

  StateFile state_;
  bool saves_;
};

}  // namespace llamarunner
