#pragma once

#include "kernels/vector_math.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

// x (1 + tanh(u)) / 2, which is x / (1 + e^(-2u)), with u = sqrt(2 / pi) (x + 0.044715 x^3).
LLAMARUNNER_INLINE Floats gelu(Floats x) {
  const Floats small =
      exponential(magnitudeOf(x) * fma(x * x, splat(-0.0713548163F), splat(-1.59576912F)));
  return x * (x < 0 ? small : splat(1)) / (1 + small);
}

inline void computeGelu(const float* values, float* out, int64_t count) {
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) store(gelu(load<Floats>(values + at)), out + at);
  float last[kLanes]{};
  std::copy(values + at, values + count, last);
  store(gelu(load<Floats>(last)), last);
  std::copy_n(last, count - at, out + at);
}

}  // namespace llamarunner::LLAMARUNNER_VARIANT
