// The vector layer for NEON with dot products. See vector_types.h.
#pragma once

namespace llamarunner::LLAMARUNNER_VARIANT {
inline constexpr int kLanes = 4;
inline constexpr int kRegisters = 32;
inline constexpr bool kDotTakesSignedWeights = true;
inline constexpr bool kMultipliesShortsFaster = false;  // than floats
}  // namespace llamarunner::LLAMARUNNER_VARIANT

#include "kernels/vector_types.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

LLAMARUNNER_INLINE Floats splat(float value) { return vdupq_n_f32(value); }
LLAMARUNNER_INLINE Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
LLAMARUNNER_INLINE Floats larger(Floats a, Floats b) { return vmaxq_f32(a, b); }
LLAMARUNNER_INLINE Ints roundToInts(Floats values) { return vcvtnq_s32_f32(values); }

LLAMARUNNER_INLINE Floats widenHalves(const void* from) {
  return vcvt_f32_f16(load<float16x4_t>(from));
}

LLAMARUNNER_INLINE Floats splatHalf(const void* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(load<uint16_t>(from))));
}

LLAMARUNNER_INLINE Words lookUp(Words table, Words indices) {
  return Words(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(indices)));
}

LLAMARUNNER_INLINE void splitHalves(Words pairs, Floats* out) {
  out[0] = vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(pairs)));
  out[1] = vcvt_f32_f16(vreinterpret_f16_u16(vshrn_n_u32(pairs, 16)));
}

LLAMARUNNER_INLINE Ints widenBytes(const void* from) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u32(vdup_n_u32(load<uint32_t>(from))))));
}

LLAMARUNNER_INLINE void storeBytes(Ints values, void* to) {
  const int16x4_t shorts = vqmovn_s32(values);
  store(vget_lane_u32(vreinterpret_u32_s8(vqmovn_s16(vcombine_s16(shorts, shorts))), 0), to);
}

LLAMARUNNER_INLINE Words gatherQuads(const std::byte* from, size_t /*stride*/) {
  return load<Words>(from);
}

LLAMARUNNER_INLINE Words zipLow(Words a, Words b) { return vzip1q_u32(a, b); }
LLAMARUNNER_INLINE Words zipHigh(Words a, Words b) { return vzip2q_u32(a, b); }

LLAMARUNNER_INLINE Words zipLowBytes(Words a, Words b) {
  return Words(vzip1q_u8(uint8x16_t(a), uint8x16_t(b)));
}

LLAMARUNNER_INLINE Words zipHighBytes(Words a, Words b) {
  return Words(vzip2q_u8(uint8x16_t(a), uint8x16_t(b)));
}

LLAMARUNNER_INLINE Ints dotShorts(Words a, Words b) {
  return vpaddq_s32(vmull_s16(vget_low_s16(int16x8_t(a)), vget_low_s16(int16x8_t(b))),
                    vmull_high_s16(int16x8_t(a), int16x8_t(b)));
}

LLAMARUNNER_INLINE Ints addDotShorts(Ints sums, Words a, Words b) {
  return Ints(Words(sums) + Words(dotShorts(a, b)));
}

LLAMARUNNER_INLINE Ints dotBytes(Ints sums, Words weights, Words inputs) {
  return vdotq_s32(sums, int8x16_t(weights), int8x16_t(inputs));
}

}  // namespace llamarunner::LLAMARUNNER_VARIANT
