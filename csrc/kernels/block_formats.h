// Q8_0 and Q4_0, whose blocks are 32 weights and a scale. See tile.h.
#pragma once

#include "kernels/rounding.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops a vector type's alignment
namespace llamarunner {

// AVX2 has no product of two signed bytes. Widening both sides costs less than moving signs about,
// because a widened weight serves every token.
struct FormatQ8_0 {
  static constexpr int64_t kBlockColumns = kPartColumns;
  static constexpr BlockShape kShape{GGML_TYPE_Q8_0, 34};
  static constexpr int kSteps = 16;

  struct Weights {
    PanelInts values[kChunkParts][kSteps];
    PanelFloats scales[kChunkParts];
  };

  struct alignas(32) Inputs {
    int16_t values[kChunkColumns];  // of every four, the first and third, then the other two
    float scales[kChunkParts];
  };

  LLAMARUNNER_AVX2 static void quantize(const float* values, int64_t blocks, Inputs& out) {
    const __m256i evenThenOdd = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15));
    auto* rounded = reinterpret_cast<__m256i*>(out.values);
    for (int64_t block = 0; block < blocks; ++block, values += kBlockColumns) {
      const float largest = largestMagnitude(values, kBlockColumns);
      out.scales[block] = halfScaleFor(largest) / 256;
      for (const float* from : {values, values + 16}) {
        *rounded++ = _mm256_shuffle_epi8(roundSixteen(from, factorFor(largest)), evenThenOdd);
      }
    }
  }

  // A weight becomes the high byte of a 16-bit value, which makes it 256 times too large.
  LLAMARUNNER_AVX2_INLINE static void decode(const std::byte* packed, int64_t blocks,
                                             Weights& out) {
    for (int64_t block = 0; block < blocks; ++block, packed += kShape.bytes * kPanelRows) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        out.scales[block][side] = loadScales(packed, side);
      }
      LLAMARUNNER_UNROLL for (int step = 0; step < kSteps; step += 2) {
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          const __m256i bytes = loadWords(packed + kPanelScaleBytes, step / 2, side);
          out.values[block][step][side] = _mm256_slli_epi16(bytes, 8);
          out.values[block][step + 1][side] = bytes & _mm256_set1_epi16(-256);
        }
      }
    }
  }

  template <int Tokens>
  LLAMARUNNER_AVX2_INLINE static void multiply(const Weights& weights, const Inputs* inputs,
                                               int64_t blocks, PanelFloats* sums,
                                               Lookahead& ahead) {
    for (int64_t block = 0; block < blocks; ++block) {
      ahead.advance();
      PanelInts dots[Tokens];
      dotWords<kSteps, true>(weights.values[block], inputs, block * kBlockColumns, dots);
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          const __m256 scale = weights.scales[block][side] * inputs[token].scales[block];
          sums[token][side] =
              _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots[token][side]), scale, sums[token][side]);
        }
      }
    }
  }
};

// A weight is its four bits less 8. Sixteen products of at most 15 * 127 fit a 16-bit lane.
struct FormatQ4_0 {
  static constexpr int64_t kBlockColumns = kPartColumns;
  static constexpr BlockShape kShape{GGML_TYPE_Q4_0, 18};
  static constexpr int kSteps = 8;

  struct Weights {
    PanelInts values[kChunkParts][kSteps];
    PanelFloats scales[kChunkParts];
  };

  struct alignas(32) Inputs {
    int8_t values[kChunkColumns];
    float scales[kChunkParts];
    float offsets[kChunkParts];  // what taking 8 from every weight takes from the product
  };

  LLAMARUNNER_AVX2 static void quantize(const float* values, int64_t blocks, Inputs& out) {
    for (int64_t block = 0; block < blocks; ++block, values += kBlockColumns) {
      const float largest = largestMagnitude(values, kBlockColumns);
      const int sum =
          storePartBytes(values, factorFor(largest), out.values + (block * kBlockColumns));
      out.scales[block] = halfScaleFor(largest);
      out.offsets[block] = out.scales[block] * static_cast<float>(8 * sum);
    }
  }

  LLAMARUNNER_AVX2_INLINE static void decode(const std::byte* packed, int64_t blocks,
                                             Weights& out) {
    for (int64_t block = 0; block < blocks; ++block, packed += kShape.bytes * kPanelRows) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        out.scales[block][side] = loadScales(packed, side);
      }
      splitNibbles<kSteps / 2>(packed + kPanelScaleBytes, out.values[block]);
    }
  }

  template <int Tokens>
  LLAMARUNNER_AVX2_INLINE static void multiply(const Weights& weights, const Inputs* inputs,
                                               int64_t blocks, PanelFloats* sums,
                                               Lookahead& ahead) {
    for (int64_t block = 0; block < blocks; ++block) {
      ahead.advance();
      PanelInts dots[Tokens];
      dotWords<kSteps, true>(weights.values[block], inputs, block * kBlockColumns, dots);
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
        const __m256 scale = _mm256_set1_ps(inputs[token].scales[block]);
        const __m256 offset = _mm256_set1_ps(inputs[token].offsets[block]);
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          const __m256i dot = _mm256_madd_epi16(dots[token][side], _mm256_set1_epi16(1));
          sums[token][side] =
              _mm256_fmadd_ps(_mm256_fmsub_ps(_mm256_cvtepi32_ps(dot), scale, offset),
                              weights.scales[block][side], sums[token][side]);
        }
      }
    }
  }
};

}  // namespace llamarunner
// NOLINTEND(modernize-avoid-c-arrays)
