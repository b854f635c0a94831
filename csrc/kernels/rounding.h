// Rounds a token's values to eight bits, to the same integers as ggml does.
#pragma once

#include "kernels/tile.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops a vector type's alignment
namespace llamarunner {

inline constexpr float kLargestByte = 127;

LLAMARUNNER_AVX2_INLINE float largestMagnitude(const float* values, int64_t count) {
  const __m256 sign = _mm256_set1_ps(-0.0F);
  __m256 even = _mm256_setzero_ps();
  __m256 odd = even;
  for (int64_t at = 0; at < count; at += 2 * kLanes) {
    even = _mm256_max_ps(even, _mm256_andnot_ps(sign, _mm256_loadu_ps(values + at)));
    odd = _mm256_max_ps(odd, _mm256_andnot_ps(sign, _mm256_loadu_ps(values + at + kLanes)));
  }
  return largestLane(_mm256_max_ps(even, odd));
}

inline float factorFor(float largest) { return largest == 0 ? 0 : kLargestByte / largest; }

// Sixteen values as 16-bit integers, in order.
LLAMARUNNER_AVX2_INLINE __m256i roundSixteen(const float* values, float factor) {
  const __m256i first = _mm256_cvtps_epi32(_mm256_loadu_ps(values) * factor);
  const __m256i second = _mm256_cvtps_epi32(_mm256_loadu_ps(values + kLanes) * factor);
  return _mm256_permute4x64_epi64(_mm256_packs_epi32(first, second), _MM_SHUFFLE(3, 1, 2, 0));
}

// Stores sixteen values as bytes. Returns two 16-bit sums, eight times over: of the values that
// fall in the low half of a word, and of those in the high half.
LLAMARUNNER_AVX2_INLINE __m128i storeSixteenBytes(const float* values, float factor, int8_t* out) {
  const __m256i wide = roundSixteen(values, factor);
  const __m128i bytes =
      _mm_packs_epi16(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(out), bytes);
  __m128i sums = _mm_maddubs_epi16(_mm_set1_epi8(1), bytes);
  sums = _mm_add_epi16(sums, _mm_shuffle_epi32(sums, _MM_SHUFFLE(1, 0, 3, 2)));
  return _mm_add_epi16(sums, _mm_shuffle_epi32(sums, _MM_SHUFFLE(2, 3, 0, 1)));
}

// Stores a part's values as bytes, and returns their sum.
LLAMARUNNER_AVX2_INLINE int storePartBytes(const float* values, float factor, int8_t* out) {
  const __m128i sums = _mm_add_epi16(storeSixteenBytes(values, factor, out),
                                     storeSixteenBytes(values + 16, factor, out + 16));
  return _mm_cvtsi128_si32(_mm_madd_epi16(sums, _mm_set1_epi16(1)));
}

// ggml keeps the scale of a 32-value block in 16 bits.
LLAMARUNNER_AVX2_INLINE float halfScaleFor(float largest) {
  const __m128i half = _mm_cvtps_ph(_mm_set_ss(largest / kLargestByte), _MM_FROUND_TO_NEAREST_INT);
  return _mm_cvtss_f32(_mm_cvtph_ps(half));
}

}  // namespace llamarunner
// NOLINTEND(modernize-avoid-c-arrays)
