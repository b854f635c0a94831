#include "sampling/stage.h"

#include <cmath>

namespace llamarunner {

void Stage::adjust(Shortlist& few) const {
  if (few.empty()) return;
  std::vector<bool> wasBanned(few.size());
  for (size_t at = 0; at < few.size(); ++at) wasBanned[at] = few[at].logit == -INFINITY;
  sampler.adjust(few);
  // Only a bias bans; an overflowing penalty is merely very large.
  const float lowest = sampler.biased.empty() ? -kLargestLogit : -INFINITY;
  for (size_t at = 0; at < few.size(); ++at) {
    float& logit = few[at].logit;
    logit = std::isnan(logit) ? lowest : std::clamp(logit, lowest, kLargestLogit);
    if (wasBanned[at]) logit = -INFINITY;
  }
}

void Stage::apply(Candidates& candidates, const TokenSet& mayChange) const {
  if (!sampler.isSparse()) return sampler.apply(candidates);
  Shortlist few;
  std::vector<size_t> places;
  for (size_t at = 0; at < candidates.size(); ++at) {
    if (!mayChange.contains(candidates.ids[at])) continue;
    few.push_back({candidates.ids[at], candidates.logits[at], 0});
    places.push_back(at);
  }
  adjust(few);
  for (size_t at = 0; at < few.size(); ++at) candidates.logits[places[at]] = few[at].logit;
  if (std::ranges::count(few, -INFINITY, &llama_token_data::logit) > 0)
    candidates.keepFrom(std::numeric_limits<float>::lowest());
}

}  // namespace llamarunner
