// One worker's part in a convolution. See recurrence.h.
#pragma once

#include "kernels/vector_math.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

inline constexpr int64_t kConvolvedChannels = 256;

LLAMARUNNER_INLINE void convolveChannels(const Convolution& job, int64_t taps, int64_t stream,
                                         Range channels) {
  const int64_t kept = taps - 1;
  const int64_t statesAt = ((stream * job.out.ne[0]) + channels.first) * kept;
  alignas(kCacheLine) float weights[Convolution::kMostTaps][kConvolvedChannels];
  alignas(kCacheLine) float past[Convolution::kMostTaps][kConvolvedChannels];
  const float* ownWeights = rowOf<const float>(job.weights, channels.first);
  for (int64_t at = 0; at < channels.size(); ++at) {
    for (int64_t tap = 0; tap < taps; ++tap) weights[tap][at] = ownWeights[(at * taps) + tap];
  }
  const float* oldStates = job.oldStates + statesAt;
  for (int64_t at = 0; at < channels.size(); ++at) {
    for (int64_t tap = 0; tap < kept; ++tap) past[tap][at] = oldStates[(at * kept) + tap];
  }
  const float* window[Convolution::kMostTaps];
  for (int64_t tap = 0; tap < kept; ++tap) window[tap + 1] = past[tap];
  const char* input = rowOf<const char>(job.inputs, channels.first, stream);
  for (int64_t token = 0; token < job.out.ne[1]; ++token, input += job.inputs.nb[0]) {
    for (int64_t tap = 1; tap < taps; ++tap) window[tap - 1] = window[tap];
    window[taps - 1] = reinterpret_cast<const float*>(input);
    float* out = rowOf<float>(job.out, token, stream) + channels.first;
    for (int64_t at = 0; at < channels.size(); at += kLanes) {
      Floats sum{};
      for (int64_t tap = 0; tap < taps; ++tap)
        sum = fma(load<Floats>(window[tap] + at), load<Floats>(&weights[tap][at]), sum);
      store(sum, out + at);
    }
  }
  if (!job.newStates) return;
  float* newStates = job.newStates + statesAt;
  for (int64_t at = 0; at < channels.size(); ++at) {
    for (int64_t tap = 0; tap < kept; ++tap) newStates[(at * kept) + tap] = window[tap + 1][at];
  }
}

inline void computeConvolution(const Convolution& job, const Worker& worker) {
  const int64_t channels = job.out.ne[0];
  const int64_t parts = divideUp(channels, kConvolvedChannels);
  const Range share = worker.shareOf(parts * job.out.ne[2]);
  for (int64_t task = share.first; task < share.end; ++task) {
    const int64_t first = task % parts * kConvolvedChannels;
    const Range own{first, std::min(channels, first + kConvolvedChannels)};
    // Most models have four taps. With a constant, the compiler transposes with vectors.
    if (const int64_t taps = job.weights.ne[0]; taps == 4) {
      convolveChannels(job, 4, task / parts, own);
    } else {
      convolveChannels(job, taps, task / parts, own);
    }
  }
}

}  // namespace llamarunner::LLAMARUNNER_VARIANT
