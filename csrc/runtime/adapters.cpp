#include "runtime/adapters.h"

#include "base/error.h"

namespace llamarunner {
namespace {

// Taking the nodes out of the graph and putting them back costs more than this many steps save.
constexpr size_t kStepsWithUnusedNodes = 16;

}  // namespace

uint32_t Adapters::add(Adapter adapter) {
  context_.mix().add(std::move(adapter.parts));
  loaded_.push_back({adapter.engine, adapter.isAllInParts});
  return loaded_.size() - 1;
}

void Adapters::resolve(Request& request) const {
  std::map<uint32_t, float> scales;
  for (size_t at = 0; at < request.key.adapters.size(); ++at) {
    const auto [id, scale] = request.key.adapters[at];
    if (id >= loaded_.size()) {
      throw optionError(itemPath("lora", at) + ".id",
                        "no adapter " + std::to_string(id) + " is loaded");
    }
    scales[id] += scale;
  }
  std::erase_if(scales, [](const auto& each) { return each.second == 0; });
  request.key.adapters.assign(scales.begin(), scales.end());
  request.mixesAdapters = canMix_ && std::ranges::all_of(scales, [&](const auto& each) {
                            return loaded_[each.first].isMixable;
                          });
}

bool Adapters::applyTo(const Plan& plan) {
  if (loaded_.empty()) return false;
  bool hasAny = false;
  for (const Slice& slice : plan.slices) {
    context_.mix().setAdapters(slice.slot, slice.request->key.adapters);
    hasAny |= !slice.request->key.adapters.empty();
  }
  stepsWithNodes_ = hasAny ? kStepsWithUnusedNodes : std::max<size_t>(stepsWithNodes_, 1) - 1;
  // Nothing is left of a mixable adapter for the engine to apply. Listing it makes the engine build
  // graphs that have our nodes.
  std::vector<llama_adapter_lora*> listed;
  std::vector<float> scales;
  for (const Loaded& each : loaded_) {
    listed.push_back(each.engine);
    scales.push_back(each.isMixable && stepsWithNodes_ > 0 ? 1 : 0);
  }
  for (const auto& [id, scale] : plan.slices[0].request->key.adapters) {
    if (!loaded_[id].isMixable) scales[id] = scale;
  }
  llama_set_adapters_lora(context_.get(), listed.data(), listed.size(), scales.data());
  return hasAny;
}

bool Adapters::separate(const Plan& plan) {
  if (context_.mix().hasLostTrack()) canMix_ = false;
  const auto differs = [&](const Slice& slice) {
    return slice.request->key.adapters != plan.slices[0].request->key.adapters;
  };
  if (std::ranges::none_of(plan.slices, differs)) return false;
  for (const Slice& slice : plan.slices) slice.request->mixesAdapters = false;
  return true;
}

}  // namespace llamarunner
