// What each type of sampler does. To add one, declare it in the IDL and give it a case in
// samplers.cpp.
#pragma once

#include <optional>

#include "sampling/candidates.h"

namespace llamarunner {

// One sampler with its settings, and its traits. A trait allows a shortcut, so it must always hold.
struct Sampler {
  // Gets at least one candidate, all finite. It must clear `sorted` if it changes their order.
  std::function<void(llama_token_data_array&)> apply;
  // Hears every token of the prompt and the output. Optional.
  std::function<void(Token)> accept;

  // It changes only the logits of tokens that it has heard, or that are in `biased`.
  bool isSparse = false;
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
  // It takes logarithms of probabilities, so it must not see one that rounds to zero.
  bool needsNonzeroProbabilities = false;
};

// Far enough below the largest float that later stages can still add and subtract.
inline constexpr float kLargestLogit = 1e30F;

// Nothing if the settings turn the sampler off. Errors are blamed on `path`.
std::optional<Sampler> makeSampler(const SamplerConfig& config, const Vocabulary& vocabulary,
                                   size_t nCtx, const std::string& path);

}  // namespace llamarunner
