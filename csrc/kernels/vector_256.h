// The vector layer for AVX2, with or without AVX-VNNI. See vector_types.h.
#pragma once

namespace llamarunner::LLAMARUNNER_VARIANT {
inline constexpr int kLanes = 8;
inline constexpr int kRegisters = 16;
inline constexpr bool kDotTakesSignedWeights = false;
inline constexpr bool kMultipliesShortsFaster = true;  // than floats
}  // namespace llamarunner::LLAMARUNNER_VARIANT

#include "kernels/vector_types.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

LLAMARUNNER_INLINE Floats splat(float value) { return _mm256_set1_ps(value); }
LLAMARUNNER_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
LLAMARUNNER_INLINE Floats larger(Floats a, Floats b) { return _mm256_max_ps(a, b); }
LLAMARUNNER_INLINE Ints roundToInts(Floats values) { return Ints(_mm256_cvtps_epi32(values)); }

LLAMARUNNER_INLINE Floats widenHalves(const void* from) {
  return _mm256_cvtph_ps(load<__m128i>(from));
}

LLAMARUNNER_INLINE Floats splatHalf(const void* from) {
  return _mm256_cvtph_ps(_mm_set1_epi16(load<int16_t>(from)));
}

LLAMARUNNER_INLINE Words lookUp(Words table, Words indices) {
  return Words(_mm256_shuffle_epi8(__m256i(table), __m256i(indices)));
}

LLAMARUNNER_INLINE void splitHalves(Words pairs, Floats* out) {
  const Words lowThenHigh{0x05040100, 0x0D0C0908, 0x07060302, 0x0F0E0B0A,
                          0x05040100, 0x0D0C0908, 0x07060302, 0x0F0E0B0A};
  const __m256i halves = _mm256_permute4x64_epi64(__m256i(lookUp(pairs, lowThenHigh)), 0xD8);
  out[0] = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
  out[1] = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1));
}

LLAMARUNNER_INLINE Ints widenBytes(const void* from) {
  return Ints(_mm256_cvtepi8_epi32(_mm_set_epi64x(0, load<int64_t>(from))));
}

LLAMARUNNER_INLINE __m128i narrowToShorts(Ints values) {
  return _mm_packs_epi32(_mm256_castsi256_si128(__m256i(values)),
                         _mm256_extracti128_si256(__m256i(values), 1));
}

LLAMARUNNER_INLINE void storeBytes(Ints values, void* to) {
  const __m128i shorts = narrowToShorts(values);
  store(_mm_cvtsi128_si64(_mm_packs_epi16(shorts, shorts)), to);
}

LLAMARUNNER_INLINE Words gatherQuads(const std::byte* from, size_t stride) {
  return Words(_mm256_set_m128i(load<__m128i>(from + stride), load<__m128i>(from)));
}

LLAMARUNNER_INLINE Words zipLow(Words a, Words b) {
  return Words(_mm256_unpacklo_epi32(__m256i(a), __m256i(b)));
}

LLAMARUNNER_INLINE Words zipHigh(Words a, Words b) {
  return Words(_mm256_unpackhi_epi32(__m256i(a), __m256i(b)));
}

LLAMARUNNER_INLINE Words zipLowBytes(Words a, Words b) {
  return Words(_mm256_unpacklo_epi8(__m256i(a), __m256i(b)));
}

LLAMARUNNER_INLINE Words zipHighBytes(Words a, Words b) {
  return Words(_mm256_unpackhi_epi8(__m256i(a), __m256i(b)));
}

LLAMARUNNER_INLINE Ints dotShorts(Words a, Words b) {
  return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}

LLAMARUNNER_INLINE Ints addDotShorts(Ints sums, Words a, Words b) {
#if defined(LLAMARUNNER_HAS_BYTE_DOT) && !defined(LLAMARUNNER_EMULATED)
  return Ints(_mm256_dpwssd_avx_epi32(__m256i(sums), __m256i(a), __m256i(b)));
#else
  return Ints(Words(sums) + Words(dotShorts(a, b)));
#endif
}

#ifdef LLAMARUNNER_HAS_BYTE_DOT
LLAMARUNNER_INLINE Ints dotBytes(Ints sums, Words weights, Words inputs) {
  return Ints(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(weights), __m256i(inputs)));
}
#endif

}  // namespace llamarunner::LLAMARUNNER_VARIANT
