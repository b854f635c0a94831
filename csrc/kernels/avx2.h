// Building blocks for x86-64. Only functions marked LLAMARUNNER_AVX2 may call them, so the rest of
// the program still runs on any CPU.
#pragma once

#include <immintrin.h>

#include <cstdint>
#include <initializer_list>

#define LLAMARUNNER_AVX2 __attribute__((target("avx2,fma,f16c")))

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops a vector type's alignment
namespace llamarunner {

inline constexpr int64_t kLanes = 8;
// Three rows of four vectors, with their operands, fill the sixteen registers.
inline constexpr int64_t kBlockRows = 3;
inline constexpr int64_t kBlockWidth = 4 * kLanes;

LLAMARUNNER_AVX2 inline __m256 loadHalves(const uint16_t* halves) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(halves)));
}

LLAMARUNNER_AVX2 inline void widen(const uint16_t* halves, int64_t count, float* floats) {
  for (int64_t at = 0; at < count; at += kLanes)
    _mm256_storeu_ps(floats + at, loadHalves(halves + at));
}

// Eight halves from `offset` of each of eight rows, as eight columns of floats.
LLAMARUNNER_AVX2 inline void widenTransposed(const uint16_t* const* rows, int64_t offset,
                                             float* out, int64_t stride) {
  // Shuffling halves moves half the bytes that shuffling floats would. Each round interleaves
  // vector i with vector i + 4, and three rounds transpose.
  __m128i now[kLanes];
  for (int64_t row = 0; row < kLanes; ++row) {
    now[row] = _mm_loadu_si128(reinterpret_cast<const __m128i*>(rows[row] + offset));
  }
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    __m128i next[kLanes];
    for (int64_t at = 0; at < 4; ++at) {
      next[2 * at] = _mm_unpacklo_epi16(now[at], now[at + 4]);
      next[(2 * at) + 1] = _mm_unpackhi_epi16(now[at], now[at + 4]);
    }
    for (int64_t at = 0; at < kLanes; ++at) now[at] = next[at];
  }
  for (int64_t at = 0; at < kLanes; ++at)
    _mm256_storeu_ps(out + (at * stride), _mm256_cvtph_ps(now[at]));
}

// c += a b, for a block of c. The rows of `a` are `depth` long; those of `b` and `c` are `stride`
// apart.
LLAMARUNNER_AVX2 inline void multiplyAddBlock(const float* a, int64_t depth, const float* b,
                                              float* c, int64_t stride) {
  __m256 sums[kBlockRows][4];
  for (int64_t row = 0; row < kBlockRows; ++row) {
    for (int64_t part = 0; part < 4; ++part)
      sums[row][part] = _mm256_loadu_ps(c + (row * stride) + (part * kLanes));
  }
  for (int64_t at = 0; at < depth; ++at, b += stride) {
    __m256 factors[kBlockRows];
    for (int64_t row = 0; row < kBlockRows; ++row)
      factors[row] = _mm256_set1_ps(a[(row * depth) + at]);
    for (int64_t part = 0; part < 4; ++part) {
      const __m256 column = _mm256_loadu_ps(b + (part * kLanes));
      for (int64_t row = 0; row < kBlockRows; ++row) {
        sums[row][part] = _mm256_fmadd_ps(factors[row], column, sums[row][part]);
      }
    }
  }
  for (int64_t row = 0; row < kBlockRows; ++row) {
    for (int64_t part = 0; part < 4; ++part)
      _mm256_storeu_ps(c + (row * stride) + (part * kLanes), sums[row][part]);
  }
}

LLAMARUNNER_AVX2 inline float largestLane(__m256 wide) {
  __m128 narrow = _mm_max_ps(_mm256_castps256_ps128(wide), _mm256_extractf128_ps(wide, 1));
  narrow = _mm_max_ps(narrow, _mm_movehl_ps(narrow, narrow));
  return _mm_cvtss_f32(_mm_max_ss(narrow, _mm_movehdup_ps(narrow)));
}

LLAMARUNNER_AVX2 inline float largestOfBlockRow(const float* values) {
  __m256 wide = _mm256_loadu_ps(values);
  for (int64_t at = kLanes; at < kBlockWidth; at += kLanes)
    wide = _mm256_max_ps(wide, _mm256_loadu_ps(values + at));
  return largestLane(wide);
}

// e^x for x <= 0, as 2^n e^r with |r| <= ln(2) / 2 and Taylor's series for e^r. Below -60 it is
// zero, which also keeps slow denormals out of the sums.
LLAMARUNNER_AVX2 inline __m256 exponential(__m256 x) {
  const __m256 n = _mm256_round_ps(x * 1.44269504F, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  const __m256 r = _mm256_fnmadd_ps(n, _mm256_set1_ps(0.693147181F), x);
  __m256 series = _mm256_set1_ps(1.0F / 720);
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = _mm256_fmadd_ps(series, r, _mm256_set1_ps(term));
  }
  const __m256i power = _mm256_slli_epi32(_mm256_cvtps_epi32(n + 127), 23);
  const __m256 isTiny = _mm256_cmp_ps(x, _mm256_set1_ps(-60), _CMP_LT_OQ);
  return _mm256_andnot_ps(isTiny, series * _mm256_castsi256_ps(power));
}

}  // namespace llamarunner
// NOLINTEND(modernize-avoid-c-arrays)
