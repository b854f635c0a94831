// Q4_K and Q6_K, whose blocks are 256 weights in groups with integer scales. See tile.h.
#pragma once

#include "kernels/rounding.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops a vector type's alignment
namespace llamarunner {

// Chosen bytes of every word. An index with its top bit set gives zero.
LLAMARUNNER_AVX2_INLINE __m256i pickBytes(__m256i words, uint32_t indices) {
  constexpr int kNext = 0x04040404;
  const __m256i starts =
      _mm256_broadcastsi128_si256(_mm_setr_epi32(0, kNext, 2 * kNext, 3 * kNext));
  return _mm256_shuffle_epi8(words,
                             _mm256_add_epi8(starts, _mm256_set1_epi32(static_cast<int>(indices))));
}

// With `= {}`, GCC uses a string instruction that is slow to start.
template <int Tokens>
LLAMARUNNER_AVX2_INLINE void clear(PanelInts (&totals)[Tokens]) {
  LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
    totals[token][0] = totals[token][1] = _mm256_setzero_si256();
  }
}

// totals += dots times each row's scale, in 32 bits.
template <int Tokens>
LLAMARUNNER_AVX2_INLINE void addScaled(const PanelInts (&dots)[Tokens], const PanelInts& scales,
                                       PanelInts (&totals)[Tokens]) {
  LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
    LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
      totals[token][side] =
          _mm256_add_epi32(totals[token][side], _mm256_madd_epi16(dots[token][side], scales[side]));
    }
  }
  // There are no registers for these. Trying to keep some there costs more than it saves.
  __asm__ volatile("" : "+m"(totals));
}

// A weight is scale * groupScale * its four bits, less minimum * groupMinimum, in groups of 32.
struct FormatQ4_K {
  static constexpr int64_t kBlockColumns = kChunkColumns;
  static constexpr BlockShape kShape{GGML_TYPE_Q4_K, 144};
  static constexpr int kSteps = 8;

  struct Weights {
    PanelInts values[kChunkParts * kSteps];
    PanelInts groupScales[kChunkParts];        // each twice
    PanelInts groupMinimums[kChunkParts / 2];  // in pairs
    PanelFloats scale;
    PanelFloats minimum;
  };

  struct alignas(32) Inputs {
    int8_t values[kChunkColumns];
    int16_t groupSums[kChunkParts];
    float scale;
  };

  LLAMARUNNER_AVX2 static void quantize(const float* values, int64_t /*blocks*/, Inputs& out) {
    const float largest = largestMagnitude(values, kChunkColumns);
    out.scale = largest / kLargestByte;
    for (int64_t at = 0; at < kChunkColumns; at += kPartColumns) {
      out.groupSums[at / kPartColumns] =
          static_cast<int16_t>(storePartBytes(values + at, factorFor(largest), out.values + at));
    }
  }

  // Word 0 is the scale and the minimum. Words 1 and 2 hold the 6-bit scales and minimums of four
  // groups, and in their spare bits the tops of the other four's, whose rest is in word 3.
  LLAMARUNNER_AVX2_INLINE static void decode(const std::byte* packed, int64_t /*blocks*/,
                                             Weights& out) {
    LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
      const __m256i pairs = loadWords(packed, 0, side);
      const __m256i halves = _mm256_permute4x64_epi64(
          _mm256_packus_epi32(pairs & _mm256_set1_epi32(0xFFFF), _mm256_srli_epi32(pairs, 16)),
          _MM_SHUFFLE(3, 1, 2, 0));
      out.scale[side] = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
      out.minimum[side] = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1));

      const __m256i first = loadWords(packed, 1, side);
      const __m256i second = loadWords(packed, 2, side);
      const __m256i rest = loadWords(packed, 3, side);
      const __m256i scales[] = {bitsOf(first, 0, 0x3F),
                                bitsOf(first, 2, 0x30) | bitsOf(rest, 0, 0x0F)};
      const __m256i minimums[] = {bitsOf(second, 0, 0x3F),
                                  bitsOf(second, 2, 0x30) | bitsOf(rest, 4, 0x0F)};
      LLAMARUNNER_UNROLL for (int group = 0; group < kChunkParts; ++group) {
        const uint32_t twice = 0x80008000U + (0x00010001U * (group % 4));
        out.groupScales[group][side] = pickBytes(scales[group / 4], twice);
        if (group % 2 == 0) {
          out.groupMinimums[group / 2][side] = pickBytes(minimums[group / 4], twice + 0x00010000U);
        }
      }
    }
    for (int64_t group = 0; group < kChunkParts; group += 2) {
      splitNibbles<kSteps>(packed + ((4 + (group * kSteps / 2)) * sizeof(PanelInts)),
                           out.values + (group * kSteps));
    }
  }

  template <int Tokens>
  LLAMARUNNER_AVX2_INLINE static void multiply(const Weights& weights, const Inputs* inputs,
                                               int64_t /*blocks*/, PanelFloats* sums,
                                               Lookahead& ahead) {
    PanelInts totals[Tokens];
    clear(totals);
    for (int64_t group = 0; group < kChunkParts; ++group) {
      ahead.advance();
      PanelInts dots[Tokens];
      dotWords<kSteps, true>(weights.values + (group * kSteps), inputs, group * kPartColumns, dots);
      addScaled(dots, weights.groupScales[group], totals);
    }
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        __m256i taken = _mm256_setzero_si256();
        LLAMARUNNER_UNROLL for (int group = 0; group < kChunkParts; group += 2) {
          taken = _mm256_add_epi32(
              taken, _mm256_madd_epi16(weights.groupMinimums[group / 2][side],
                                       broadcastWord(inputs[token].groupSums + group)));
        }
        const __m256 dot =
            _mm256_fmsub_ps(_mm256_cvtepi32_ps(totals[token][side]), weights.scale[side],
                            _mm256_cvtepi32_ps(taken) * weights.minimum[side]);
        sums[token][side] =
            _mm256_fmadd_ps(dot, _mm256_set1_ps(inputs[token].scale), sums[token][side]);
      }
    }
  }
};

// A weight is scale * groupScale * (its six bits less 32), in groups of 16. A 16-bit lane starts
// from what the 32 takes off. It may wrap on the way, but ends within 8 * 32 * 127 of zero.
struct FormatQ6_K {
  static constexpr int64_t kBlockColumns = kChunkColumns;
  static constexpr BlockShape kShape{GGML_TYPE_Q6_K, 210};
  static constexpr int kGroups = 16;
  static constexpr int kSteps = 4;
  static constexpr int64_t kGroupColumns = kChunkColumns / kGroups;

  struct Weights {
    PanelInts values[kGroups * kSteps];
    PanelInts groupScales[kGroups];  // each twice
    PanelFloats scale;
  };

  struct alignas(32) Inputs {
    int8_t values[kChunkColumns];
    int32_t starts[kGroups];
    float scale;
  };

  LLAMARUNNER_AVX2 static void quantize(const float* values, int64_t /*blocks*/, Inputs& out) {
    const float largest = largestMagnitude(values, kChunkColumns);
    out.scale = largest / kLargestByte;
    for (int64_t at = 0; at < kChunkColumns; at += kGroupColumns) {
      const __m128i sums = storeSixteenBytes(values + at, factorFor(largest), out.values + at);
      out.starts[at / kGroupColumns] =
          _mm_cvtsi128_si32(_mm_mullo_epi16(sums, _mm_set1_epi16(-32)));
    }
  }

  // After the scale come 32 words of low nibbles, 16 of high bit pairs, and 4 of group scales. Each
  // half of the block spreads a byte of high bits over four runs of 32 weights.
  LLAMARUNNER_AVX2_INLINE static void decode(const std::byte* packed, int64_t /*blocks*/,
                                             Weights& out) {
    constexpr int64_t kRun = 8;
    const std::byte* words = packed + kPanelScaleBytes;
    for (int64_t half = 0; half < 2; ++half) {
      for (int64_t at = 0; at < kRun; ++at) {
        PanelInts* values = out.values + (half * 4 * kRun) + at;
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          const __m256i high = loadWords(words, 32 + (half * kRun) + at, side);
          const __m256i low[] = {loadWords(words, (half * 2 * kRun) + at, side),
                                 loadWords(words, (half * 2 * kRun) + kRun + at, side)};
          LLAMARUNNER_UNROLL for (int run = 0; run < 4; ++run) {
            values[run * kRun][side] =
                bitsOf(low[run % 2], run / 2 * 4, 0x0F) | bitsOf(high, (2 * run) - 4, 0x30);
          }
        }
      }
    }
    LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
      out.scale[side] = loadScales(packed, side);
      LLAMARUNNER_UNROLL for (int group = 0; group < kGroups; ++group) {
        const __m256i bytes =
            pickBytes(loadWords(words, 48 + (group / 4), side), 0x01010101U * (group % 4));
        out.groupScales[group][side] = _mm256_srai_epi16(bytes, 8);
      }
    }
  }

  template <int Tokens>
  LLAMARUNNER_AVX2_INLINE static void multiply(const Weights& weights, const Inputs* inputs,
                                               int64_t /*blocks*/, PanelFloats* sums,
                                               Lookahead& ahead) {
    PanelInts totals[Tokens];
    clear(totals);
    for (int64_t first = 0; first < kGroups; first += kGroups / kChunkParts) {
      ahead.advance();
      LLAMARUNNER_UNROLL for (int64_t next = 0; next < kGroups / kChunkParts; ++next) {
        const int64_t group = first + next;
        PanelInts dots[Tokens];
        LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
          dots[token][0] = dots[token][1] = broadcastWord(inputs[token].starts + group);
        }
        dotWords<kSteps, false>(weights.values + (group * kSteps), inputs, group * kGroupColumns,
                                dots);
        addScaled(dots, weights.groupScales[group], totals);
      }
    }
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        sums[token][side] =
            _mm256_fmadd_ps(_mm256_cvtepi32_ps(totals[token][side]),
                            weights.scale[side] * inputs[token].scale, sums[token][side]);
      }
    }
  }
};

}  // namespace llamarunner
// NOLINTEND(modernize-avoid-c-arrays)
