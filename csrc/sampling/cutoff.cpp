#include "sampling/cutoff.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "sampling/row_math.h"

namespace llamarunner {
namespace {

constexpr size_t kMostSorted = 256;
constexpr size_t kBins = 1024;

// What the kept entries still lack.
struct Need {
  int64_t count;
  double mass;

  bool isMetBy(int64_t moreCount, double moreMass) const {
    return moreCount >= count && moreMass >= mass;
  }
  void take(int64_t moreCount, double moreMass) {
    count -= moreCount;
    mass -= moreMass;
  }
};

size_t lastBySorting(std::span<const float> keys, std::span<const float> weights, Need need) {
  std::vector<uint32_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  const auto ranksHigher = [&](uint32_t a, uint32_t b) { return keys[a] > keys[b]; };
  if (!std::ranges::is_sorted(order, ranksHigher)) std::ranges::stable_sort(order, ranksHigher);
  for (const uint32_t index : order) {
    const double weight = weights.empty() ? 0 : weights[index];
    if (need.isMetBy(1, weight)) return index;
    need.take(1, weight);
  }
  return order.back();
}

// A histogram of the keys shows which bin holds the cut, and the search goes on within that bin.
// NOLINTNEXTLINE(misc-no-recursion): each round divides the range of the keys by the bins
size_t lastKept(std::span<const float> keys, std::span<const float> weights, Need need) {
  if (keys.size() <= kMostSorted) return lastBySorting(keys, weights, need);
  const auto [lowest, highest] = extremesOf(keys);
  // In halves, as the difference of two floats may overflow.
  const float top = highest / 2;
  const float scale = (kBins - 1) / (top - (lowest / 2));
  if (!std::isfinite(scale)) return lastBySorting(keys, weights, need);
  thread_local std::vector<uint16_t> binBuffer;
  binBuffer.resize(std::max(binBuffer.size(), keys.size()));
  const std::span bins(binBuffer.data(), keys.size());
  for (size_t at = 0; at < keys.size(); ++at)
    bins[at] = static_cast<uint16_t>(static_cast<int32_t>((top - (keys[at] / 2)) * scale));

  std::vector<uint32_t> counts(kBins);
  std::vector<double> masses(kBins);
  if (weights.empty() || need.count > 1) {
    for (const uint16_t bin : bins) ++counts[bin];
  } else {
    need.count = 0;  // any bin that adds mass has an entry, and so has the first
  }
  for (size_t at = 0; at < weights.size(); ++at) masses[bins[at]] += weights[at];
  const auto lastBin = static_cast<uint16_t>(static_cast<int32_t>((top - (lowest / 2)) * scale));
  uint16_t cut = 0;
  for (; cut < lastBin && !need.isMetBy(counts[cut], masses[cut]); ++cut)
    need.take(counts[cut], masses[cut]);

  std::vector<uint32_t> indices;
  std::vector<float> innerKeys;
  std::vector<float> innerWeights;
  constexpr size_t kRun = 32;
  for (size_t first = 0; first < bins.size(); first += kRun) {
    uint16_t matches = first + kRun > bins.size() ? 1 : 0;
    if (matches == 0) {
      for (size_t at = 0; at < kRun; ++at) matches |= bins[first + at] == cut ? 1 : 0;
    }
    for (size_t at = first; matches != 0 && at < std::min(first + kRun, bins.size()); ++at) {
      if (bins[at] != cut) continue;
      indices.push_back(at);
      innerKeys.push_back(keys[at]);
      if (!weights.empty()) innerWeights.push_back(weights[at]);
    }
  }
  return indices[lastKept(innerKeys, innerWeights, need)];
}

}  // namespace

Cutoff findCutoff(std::span<const float> keys, size_t fewest, std::span<const float> weights,
                  double mass) {
  const size_t index = lastKept(keys, weights, {static_cast<int64_t>(fewest), mass});
  return {keys[index], index};
}

}  // namespace llamarunner
