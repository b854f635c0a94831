#include "sampling/selectors.h"

#include <cmath>
#include <numbers>

#include "sampling/row_math.h"

namespace llamarunner {

std::optional<size_t> drawIndex(std::span<const float> weights, double total,
                                std::mt19937& random) {
  constexpr size_t kRun = 512;
  double left = total * std::uniform_real_distribution<double>()(random);
  size_t at = 0;
  for (; at + kRun < weights.size(); at += kRun) {
    const double run = sumOf(weights.subspan(at, kRun));
    if (run > left) break;
    left -= run;
  }
  for (; at < weights.size() && weights[at] <= left; ++at) left -= weights[at];
  return at < weights.size() ? std::optional(at) : std::nullopt;
}

void drawFrom(Candidates& candidates, std::mt19937& random) {
  candidates.weigh();
  const auto index = drawIndex(candidates.weights, candidates.total, random);
  candidates.selected = index ? *index : candidates.likeliestIndices(1)[0].id;
}

Mirostat::Mirostat(const SamplerConfig& config, size_t vocabularySize, uint32_t seed)
    : version_(config.mirostat),
      tau_(config.mirostatTau),
      eta_(config.mirostatEta),
      mu_(2 * tau_),
      vocabularySize_(static_cast<double>(vocabularySize)),
      random_(seed) {}

// Version 1 fits Zipf's law to the likeliest tokens, and keeps as many as would give the surprise.
size_t Mirostat::countByZipf(const Candidates& candidates) const {
  constexpr size_t kFitted = 100;
  const Shortlist top = candidates.likeliestIndices(kFitted);
  double products = 0;
  double squares = 0;
  for (size_t at = 1; at < top.size() && top[at].logit - top[0].logit > kNegligibleLogit; ++at) {
    const double rankStep = std::log1p(1 / static_cast<double>(at));
    products += rankStep * (top[at - 1].logit - top[at].logit);
    squares += rankStep * rankStep;
  }
  const double zipf = products / squares;
  const double count = std::pow(
      (zipf - 1) * std::exp2(double{mu_}) / (1 - std::pow(vocabularySize_, 1 - zipf)), 1 / zipf);
  return count >= 1 ? static_cast<size_t>(std::min(count, vocabularySize_)) : 1;
}

void Mirostat::apply(Candidates& candidates) {
  if (version_ == 1) {
    candidates.keepLikeliest(countByZipf(candidates));
  } else {
    const float largest = candidates.weigh();
    const double lowest = largest + std::log(candidates.total) - (mu_ * std::numbers::ln2);
    if (lowest <= largest) {
      candidates.keepFrom(static_cast<float>(lowest));
      candidates.sortIfFew();
    } else {
      candidates.keepLikeliest(1);
    }
  }
  drawFrom(candidates, random_);
  const auto surprise = static_cast<float>(-std::log2(candidates.probability(candidates.selected)));
  mu_ -= eta_ * (surprise - tau_);
}

AdaptiveP::AdaptiveP(const SamplerConfig& config, uint32_t seed)
    : target_(config.adaptiveTarget), decay_(config.adaptiveDecay), mean_(target_), random_(seed) {}

void AdaptiveP::apply(Candidates& candidates) {
  if (target_ < 0) return drawFrom(candidates, random_);
  // The curve is llama.cpp's: a peak of 5 at the target, which is 0.3 wide.
  constexpr float kPeak = 5;
  constexpr float kSteepness = 10;
  constexpr float kWidth = 0.3F;
  candidates.weigh();
  thread_local std::vector<float> before;
  before.swap(candidates.weights);
  const auto scale = static_cast<float>(1 / candidates.total);
  const auto aim = static_cast<float>(std::clamp((2 * target_) - mean_, 0.0, 1.0));
  std::ranges::transform(before, candidates.logits.begin(), [=](float weight) {
    const float distance = std::abs((weight * scale) - aim) * (1 / kWidth);
    return kPeak - (kSteepness * distance * distance / (1 + distance));
  });
  drawFrom(candidates, random_);
  lastDraw_.emplace(candidates.chosen(), before[candidates.selected] * scale);
}

void AdaptiveP::accept(Token token) {
  const auto draw = std::exchange(lastDraw_, std::nullopt);
  if (draw && draw->first == token) mean_ = (decay_ * mean_) + ((1 - decay_) * draw->second);
}

}  // namespace llamarunner
