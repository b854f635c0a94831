// What the formats share. A product goes through a panel in chunks of 256 columns. Each chunk is
// decoded once into the first-level cache, and multiplied there by tiles of up to four tokens.
//
// A format has:
//   Weights, decode(packed, blocks, weights)           a chunk of a panel, ready to multiply
//   Inputs, quantize(values, blocks, inputs)           a chunk of a token, rounded as ggml rounds
//   it multiply<Tokens>(weights, inputs, blocks, sums, ahead)
#pragma once

#include <cstddef>
#include <cstring>

#include "kernels/avx2.h"
#include "kernels/panels.h"

#define LLAMARUNNER_AVX2_INLINE LLAMARUNNER_AVX2 __attribute__((always_inline)) inline
#define LLAMARUNNER_UNROLL _Pragma("GCC unroll 16")

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops a vector type's alignment
namespace llamarunner {

inline constexpr int64_t kChunkColumns = 256;
// Every format multiplies a chunk in this many parts.
inline constexpr int64_t kChunkParts = 8;
inline constexpr int64_t kPartColumns = kChunkColumns / kChunkParts;
// Eight sums and their operands fit the sixteen registers, and need 1.5 loads for two multiplies.
inline constexpr int kTileTokens = 4;
inline constexpr int kSides = kPanelRows / kLanes;
inline constexpr size_t kPanelScaleBytes = kPanelRows * sizeof(uint16_t);

// A value for each row of a panel.
using PanelInts = __m256i[kSides];
using PanelFloats = __m256[kSides];

// Asks for coming weights a little at a time. All at once would stall until they came, and memory
// would then idle while we multiply.
struct Lookahead {
  static constexpr size_t kLine = 64;
  uintptr_t address;  // not a pointer, because it runs past the end of the weights
  size_t bytesEachPart;

  void advance() {
    for (const uintptr_t end = address + bytesEachPart; address < end; address += kLine) {
      __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(*-no-int-to-ptr)
    }
  }
};

LLAMARUNNER_AVX2_INLINE __m256i loadWords(const std::byte* words, int64_t index, int side) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(words) + (index * kSides) + side);
}

LLAMARUNNER_AVX2_INLINE __m256 loadScales(const std::byte* halves, int side) {
  return loadHalves(reinterpret_cast<const uint16_t*>(halves) + (side * kLanes));
}

LLAMARUNNER_AVX2_INLINE __m256i broadcastWord(const void* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return _mm256_set1_epi32(word);
}

// The bits of each byte that `mask` keeps, after a shift right; a negative one goes left.
LLAMARUNNER_AVX2_INLINE __m256i bitsOf(__m256i bytes, int shift, char mask) {
  if (shift > 0) bytes = _mm256_srli_epi16(bytes, shift);
  if (shift < 0) bytes = _mm256_slli_epi16(bytes, -shift);
  return bytes & _mm256_set1_epi8(mask);
}

// The low nibbles of `Words` words of each row, then the high ones.
template <int Words>
LLAMARUNNER_AVX2_INLINE void splitNibbles(const std::byte* words, PanelInts* out) {
  LLAMARUNNER_UNROLL for (int at = 0; at < Words; ++at) {
    const __m256i bytes[] = {loadWords(words, at, 0), loadWords(words, at, 1)};
    LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) out[at][side] =
        bitsOf(bytes[side], 0, 0x0F);
    LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) out[Words + at][side] =
        bitsOf(bytes[side], 4, 0x0F);
  }
}

// Adds `Steps` words of each token times as many words of each row to `sums`. Bytes add up in
// 16-bit lanes, which the caller must know to be enough; 16-bit values in 32-bit lanes.
template <int Steps, bool StartsAtZero, int Tokens, typename Inputs>
LLAMARUNNER_AVX2_INLINE void dotWords(const PanelInts* weights, const Inputs* inputs,
                                      int64_t column, PanelInts (&sums)[Tokens]) {
  constexpr int kPerWord = 4 / sizeof(inputs->values[0]);
  LLAMARUNNER_UNROLL for (int step = 0; step < Steps; ++step) {
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      const __m256i word = broadcastWord(inputs[token].values + column + (step * kPerWord));
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        const __m256i row = weights[step][side];
        __m256i sum =
            kPerWord == 4 ? _mm256_maddubs_epi16(row, word) : _mm256_madd_epi16(row, word);
        if (step > 0 || !StartsAtZero) {
          sum = kPerWord == 4 ? _mm256_add_epi16(sum, sums[token][side])
                              : _mm256_add_epi32(sum, sums[token][side]);
        }
        // Left free to reorder the additions, the compiler runs out of registers.
        __asm__ volatile("" : "+x"(sum));
        sums[token][side] = sum;
      }
    }
  }
}

}  // namespace llamarunner
// NOLINTEND(modernize-avoid-c-arrays)
