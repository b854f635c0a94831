#include "sampling/row_math.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>

namespace llamarunner {
namespace {

using Quad = float __attribute__((vector_size(16)));
using IntQuad = int32_t __attribute__((vector_size(16)));

// Four vectors at a time hide the latency of each one's chain of operations.
constexpr size_t kQuads = 4;
constexpr size_t kGroup = 4 * kQuads;
using Group = std::array<Quad, kQuads>;

// Calls `visit` with each group and its place. `filler` completes the last.
template <class Visit>
void forEachGroup(std::span<const float> values, float filler, const Visit& visit) {
  Group group;
  size_t at = 0;
  for (; at + kGroup <= values.size(); at += kGroup) {
    std::memcpy(group.data(), &values[at], sizeof group);
    visit(group, at);
  }
  if (at == values.size()) return;
  Group last;
  last.fill(Quad{} + filler);
  std::memcpy(last.data(), &values[at], (values.size() - at) * sizeof(float));
  visit(last, at);
}

template <class Fold>
float foldLanes(const Group& group, const Fold& fold) {
  float result = group[0][0];
  for (size_t at = 1; at < kGroup; ++at) result = fold(result, group[at / 4][at % 4]);
  return result;
}

// A float loses small terms once its sum is large, so it adds up only this many.
constexpr size_t kFloatRun = 512;

// With x = n ln(2) + r, this is 2^n times the start of the series of e^r.
Quad exponential(Quad x) {
  constexpr float kNoFraction = 0x1.8p23F + 127;  // leaves the exponent's bits lowest
  const Quad biased = (x * 1.44269504F) + kNoFraction;
  const Quad n = biased - kNoFraction;
  const Quad r = (x - (n * 0.693359375F)) + (n * 2.12194440e-4F);
  const Quad r2 = r * r;
  const Quad high = ((r * (1.0F / 120)) + (1.0F / 24)) + (r2 * (1.0F / 720));
  const Quad series = (r + 1) + (r2 * (((r * (1.0F / 6)) + 0.5F) + (r2 * high)));
  return series * Quad(IntQuad(biased) << 23);
}

}  // namespace

std::pair<float, float> extremesOf(std::span<const float> values) {
  Group lows;
  Group highs;
  lows.fill(Quad{} + INFINITY);
  highs.fill(Quad{} - INFINITY);
  forEachGroup(values, NAN, [&](const Group& group, size_t /*at*/) {
    for (size_t at = 0; at < kQuads; ++at) {
      lows[at] = group[at] < lows[at] ? group[at] : lows[at];
      highs[at] = group[at] > highs[at] ? group[at] : highs[at];
    }
  });
  return {foldLanes(lows, [](float a, float b) { return std::min(a, b); }),
          foldLanes(highs, [](float a, float b) { return std::max(a, b); })};
}

bool areAllFinite(std::span<const float> values) {
  int others = 0;
  for (const float value : values) others |= std::abs(value) < INFINITY ? 0 : 1;
  return others == 0;
}

double sumOf(std::span<const float> values) {
  double total = 0;
  for (size_t first = 0; first < values.size(); first += kFloatRun) {
    Group sums{};
    forEachGroup(values.subspan(first, std::min(kFloatRun, values.size() - first)), 0,
                 [&](const Group& group, size_t /*at*/) {
                   for (size_t at = 0; at < kQuads; ++at) sums[at] += group[at];
                 });
    total += foldLanes(sums, std::plus());
  }
  return total;
}

double dotOf(std::span<const float> a, std::span<const float> b) {
  double total = 0;
  std::array<float, kFloatRun> products;
  for (size_t first = 0; first < a.size(); first += kFloatRun) {
    const size_t count = std::min(kFloatRun, a.size() - first);
    for (size_t at = 0; at < count; ++at) products[at] = a[first + at] * b[first + at];
    total += sumOf(std::span(products).first(count));
  }
  return total;
}

void exponentiate(std::span<const float> logits, float largest, float* weights) {
  forEachGroup(logits, largest, [&](Group group, size_t at) {
    for (Quad& quad : group) {
      const IntQuad isNegligible = quad - largest < kNegligibleLogit;
      const auto x = Quad(IntQuad(quad - largest) & ~isNegligible);  // denormals would be slow
      quad = Quad(IntQuad(exponential(x)) & ~isNegligible);
    }
    if (at + kGroup <= logits.size()) {
      std::memcpy(weights + at, group.data(), sizeof group);
    } else {
      std::memcpy(weights + at, group.data(), (logits.size() - at) * sizeof(float));
    }
  });
}

}  // namespace llamarunner
