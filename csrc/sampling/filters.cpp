#include "sampling/filters.h"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "sampling/row_math.h"

namespace llamarunner {
namespace {

// One value for each candidate, until this thread's next call.
template <class Compute>
std::span<float> eachCandidate(const Candidates& candidates, const Compute& compute) {
  thread_local std::vector<float> values;
  values.resize(std::max(values.size(), candidates.size()));
  std::ranges::transform(candidates.logits, values.begin(), compute);
  return {values.data(), candidates.size()};
}

// Weighs the candidates, and gives the logarithm of each weight.
std::span<float> logWeightsOf(Candidates& candidates) {
  return eachCandidate(candidates, [largest = candidates.weigh()](float logit) {
    return std::max(logit - largest, 2 * kNegligibleLogit);
  });
}

// A radix sort: the bits of floats that are not negative have the floats' order.
void sortFalling(std::vector<float>& values) {
  constexpr uint32_t kBits = 11;
  if (values.size() < (1U << kBits)) return std::ranges::sort(values, std::greater()), void();
  thread_local std::vector<float> moved;
  moved.resize(values.size());
  for (uint32_t shift = 0; shift < 32; shift += kBits) {
    const auto digitOf = [&](float value) {
      return (~std::bit_cast<uint32_t>(value) >> shift) & ((1U << kBits) - 1);
    };
    std::array<uint32_t, 1U << kBits> starts{};
    for (const float value : values) ++starts[digitOf(value)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const float value : values) moved[starts[digitOf(value)]++] = value;
    values.swap(moved);
  }
}

// Where the curvature of falling weights passes the share `z` of its total. Nothing if it does not,
// or if that depends on the `unknown` curvature that may follow these weights.
std::optional<size_t> tailStart(std::span<const float> weights, float z, size_t fewest,
                                double unknown) {
  const auto curvature = [&](size_t at) {
    return std::abs(double{weights[at]} - (2.0 * weights[at + 1]) + weights[at + 2]);
  };
  double total = 0;
  for (size_t at = 0; at + 2 < weights.size(); ++at) total += curvature(at);
  double reached = 0;
  for (size_t at = 0; at + 2 < weights.size(); ++at) {
    reached += curvature(at);
    if (reached <= z * total || at < fewest) continue;
    return reached > z * (total + unknown) ? std::optional(at) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

void applyTopP(Candidates& candidates, float p, size_t minKeep) {
  candidates.weigh();
  const Cutoff cutoff =
      findCutoff(candidates.logits, minKeep, candidates.weights, p * candidates.total);
  candidates.keepThrough(cutoff, candidates.logits);
  candidates.sortIfFew();
}

void applyMinP(Candidates& candidates, float p, size_t minKeep) {
  const float lowest = candidates.largest() + std::log(p);
  const auto isKept = [lowest](float logit) { return logit >= lowest; };
  if (minKeep > 1 && std::cmp_less(std::ranges::count_if(candidates.logits, isKept), minKeep))
    return candidates.keepLikeliest(minKeep);
  candidates.keepFrom(lowest);
}

void applyTopNSigma(Candidates& candidates, float n) {
  const auto [lowest, largest] = extremesOf(candidates.logits);
  const float unit = std::max({std::abs(lowest), std::abs(largest), 1.0F});  // against overflow
  const auto count = static_cast<double>(candidates.size());
  const auto scaled = eachCandidate(candidates, [unit](float logit) { return logit / unit; });
  const auto mean = static_cast<float>(sumOf(scaled) / count);
  for (float& each : scaled) each -= mean;
  const double deviation = unit * std::sqrt(dotOf(scaled, scaled) / count);
  candidates.keepFrom(static_cast<float>(std::max<double>(lowest, largest - (n * deviation))));
}

void applyTypical(Candidates& candidates, float p, size_t minKeep) {
  // A token's surprise differs from the entropy as its logit does from the expected logit.
  const std::span<float> keys = logWeightsOf(candidates);
  const auto expected = static_cast<float>(dotOf(keys, candidates.weights) / candidates.total);
  for (float& key : keys) key = -std::abs(key - expected);
  const double moreThanP = std::nextafter(p * candidates.total, INFINITY);
  candidates.keepThrough(findCutoff(keys, minKeep, candidates.weights, moreThanP), keys);
}

void applyTailFree(Candidates& candidates, float z, size_t minKeep) {
  constexpr size_t kHead = 512;
  if (candidates.size() <= 2) return;
  candidates.weigh();
  minKeep = std::max<size_t>(minKeep, 1);
  std::optional<size_t> count;
  if (candidates.size() > kHead) {
    std::vector<float> head;
    for (const auto& each : candidates.likeliestIndices(kHead))
      head.push_back(candidates.weights[each.id]);
    // Each later step between two weights adds to two curvatures at most.
    count = tailStart(head, z, minKeep, 2.0 * head[kHead - 2]);
  }
  if (!count) {
    sortFalling(candidates.weights);
    count = tailStart(candidates.weights, z, minKeep, 0);
  }
  if (count) candidates.keepLikeliest(*count);
}

void excludeTopChoices(Candidates& candidates, float threshold, size_t minKeep) {
  candidates.weigh();
  const auto choices = static_cast<size_t>(std::ranges::count_if(
      candidates.weights, [lowest = static_cast<float>(threshold * candidates.total)](
                              float weight) { return weight >= lowest; }));
  if (choices < 2 || candidates.size() - (choices - 1) < minKeep) return;
  const Cutoff removed = findCutoff(candidates.logits, choices - 1);
  candidates.keepIf([&](size_t at) { return !removed.keeps(candidates.logits[at], at); });
}

void applyTemperature(Candidates& candidates, float temperature) {
  if (temperature == 1) return;
  const auto [lowest, largest] = extremesOf(candidates.logits);
  // As the temperature nears zero, the likeliest token is the limit.
  if (!(temperature > 0) || !std::isfinite(largest / temperature))
    return candidates.keepLikeliest(1);
  for (float& logit : candidates.logits) logit /= temperature;
  if (!std::isfinite(lowest / temperature))
    candidates.keepFrom(std::numeric_limits<float>::lowest());
}

void applyDynamicTemperature(Candidates& candidates, float lowest, float highest, float exponent) {
  if (candidates.size() == 1) return;
  const std::span<float> logWeights = logWeightsOf(candidates);
  const double entropy =
      std::log(candidates.total) - (dotOf(logWeights, candidates.weights) / candidates.total);
  const double disorder = entropy / std::log(static_cast<double>(candidates.size()));
  const auto share = static_cast<float>(std::pow(std::clamp(disorder, 0.0, 1.0), exponent));
  applyTemperature(candidates, lowest + ((highest - lowest) * share));
}

}  // namespace llamarunner
