#pragma once

#include "model/context.h"
#include "schedule/plan.h"

namespace llamarunner {

// A runner's LoRA adapters. Only the engine thread uses it.
class Adapters {
 public:
  explicit Adapters(Context& context) : context_(context) {}

  // Returns its id.
  uint32_t add(Adapter adapter);
  // Checks the request's ids, and puts its set in the form that the scheduler compares.
  void resolve(Request& request) const;
  // Gives each of the plan's slices its adapters. Returns whether any has one.
  bool applyTo(const Plan& plan);
  // After a step that went wrong. If its requests' adapters differ, they will take turns from now
  // on, so that the fault stays with its owner. Returns whether they do.
  bool separate(const Plan& plan);

 private:
  struct Loaded {
    llama_adapter_lora* engine;  // the model owns it
    bool isMixable;
  };

  Context& context_;
  std::vector<Loaded> loaded_;
  bool canMix_ = true;
  size_t stepsWithNodes_ = 0;  // how many more keep the adapters' nodes in the graph, though unused
};

}  // namespace llamarunner
