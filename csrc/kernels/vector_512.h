// The vector layer for AVX-512 with VNNI. See vector_types.h.
#pragma once

namespace llamarunner::LLAMARUNNER_VARIANT {
inline constexpr int kLanes = 16;
inline constexpr int kRegisters = 32;
inline constexpr bool kDotTakesSignedWeights = false;
inline constexpr bool kMultipliesShortsFaster = true;  // than floats
}  // namespace llamarunner::LLAMARUNNER_VARIANT

#include "kernels/vector_types.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

LLAMARUNNER_INLINE Floats splat(float value) { return _mm512_set1_ps(value); }
LLAMARUNNER_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
LLAMARUNNER_INLINE Floats larger(Floats a, Floats b) { return _mm512_max_ps(a, b); }
LLAMARUNNER_INLINE Ints roundToInts(Floats values) { return Ints(_mm512_cvtps_epi32(values)); }

LLAMARUNNER_INLINE Floats widenHalves(const void* from) {
  return _mm512_cvtph_ps(load<__m256i>(from));
}

LLAMARUNNER_INLINE Floats splatHalf(const void* from) {
  return _mm512_cvtph_ps(_mm256_set1_epi16(load<int16_t>(from)));
}

LLAMARUNNER_INLINE Words lookUp(Words table, Words indices) {
  return Words(_mm512_shuffle_epi8(__m512i(table), __m512i(indices)));
}

LLAMARUNNER_INLINE void splitHalves(Words pairs, Floats* out) {
  out[0] = _mm512_cvtph_ps(_mm512_cvtepi32_epi16(__m512i(pairs)));
  out[1] = _mm512_cvtph_ps(_mm512_cvtepi32_epi16(__m512i(pairs >> 16)));
}

LLAMARUNNER_INLINE Ints widenBytes(const void* from) {
  return Ints(_mm512_cvtepi8_epi32(load<__m128i>(from)));
}

LLAMARUNNER_INLINE void storeBytes(Ints values, void* to) {
  store(_mm512_cvtsepi32_epi8(__m512i(values)), to);
}

LLAMARUNNER_INLINE Words gatherQuads(const std::byte* from, size_t stride) {
  __m512i quads = _mm512_broadcast_i32x4(load<__m128i>(from));
  quads = _mm512_inserti32x4(quads, load<__m128i>(from + stride), 1);
  quads = _mm512_inserti32x4(quads, load<__m128i>(from + (2 * stride)), 2);
  return Words(_mm512_inserti32x4(quads, load<__m128i>(from + (3 * stride)), 3));
}

LLAMARUNNER_INLINE Words zipLow(Words a, Words b) {
  return Words(_mm512_unpacklo_epi32(__m512i(a), __m512i(b)));
}

LLAMARUNNER_INLINE Words zipHigh(Words a, Words b) {
  return Words(_mm512_unpackhi_epi32(__m512i(a), __m512i(b)));
}

LLAMARUNNER_INLINE Words zipLowBytes(Words a, Words b) {
  return Words(_mm512_unpacklo_epi8(__m512i(a), __m512i(b)));
}

LLAMARUNNER_INLINE Words zipHighBytes(Words a, Words b) {
  return Words(_mm512_unpackhi_epi8(__m512i(a), __m512i(b)));
}

LLAMARUNNER_INLINE Ints dotShorts(Words a, Words b) {
  return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b)));
}

LLAMARUNNER_INLINE Ints addDotShorts(Ints sums, Words a, Words b) {
#ifdef LLAMARUNNER_EMULATED
  return Ints(Words(sums) + Words(dotShorts(a, b)));
#elif defined(__clang__)
  return Ints(_mm512_dpwssd_epi32(__m512i(sums), __m512i(a), __m512i(b)));
#else
  __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));  // as below
  return sums;
#endif
}

LLAMARUNNER_INLINE Ints dotBytes(Ints sums, Words weights, Words inputs) {
#if defined(LLAMARUNNER_EMULATED) || defined(__clang__)
  return Ints(_mm512_dpbusd_epi32(__m512i(sums), __m512i(weights), __m512i(inputs)));
#else
  // With the intrinsic, GCC copies the sums to another register and back at each step.
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
  return sums;
#endif
}

}  // namespace llamarunner::LLAMARUNNER_VARIANT
