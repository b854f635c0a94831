// What each type of sampler does. To add one, declare it in the IDL and give it a case in
// samplers.cpp.
#pragma once

#include <optional>

#include "sampling/candidates.h"

namespace llamarunner {

// One sampler with its settings, and its traits. A trait allows a shortcut, so it must always hold.
struct Sampler {
  // Gets at least one candidate, all finite, and leaves them so.
  std::function<void(Candidates&)> apply;
  // A *sparse* sampler has this instead. It changes only the logits of tokens that it has heard, or
  // that are in `biased`, so it gets only those.
  std::function<void(Shortlist&)> adjust;
  // Hears every token of the prompt and the output. Optional.
  std::function<void(Token)> accept;

  Tokens biased;
  // Those whose logits it may raise: these, or any that it has heard.
  Tokens raised;
  bool raisesHeard = false;
  // It divides all logits by this, so their order stays.
  std::optional<float> divisor;
  // It does no more than keep this many of the likeliest.
  std::optional<size_t> shortlist;
  // It does no more than keep those within `reach` of the likeliest, and at least `fewest`.
  std::optional<float> reach;
  size_t fewest = 1;

  bool isSparse() const { return adjust != nullptr; }
};

// Far enough below the largest float that later stages can still add and subtract.
inline constexpr float kLargestLogit = 1e30F;

// Nothing if the settings turn the sampler off. Errors are blamed on `path`.
std::optional<Sampler> makeSampler(const SamplerConfig& config, const Vocabulary& vocabulary,
                                   size_t nCtx, const std::string& path);

}  // namespace llamarunner
