// Turns sixteen rows into a panel. See panels.h.
#pragma once

#include "kernels/tile.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops a vector type's alignment
namespace llamarunner {

// Four words of each of eight rows, as four vectors with a lane for each row.
LLAMARUNNER_AVX2_INLINE void transposeWords(const std::byte* rows, size_t rowBytes, __m256i* out) {
  __m256i pairs[4];
  LLAMARUNNER_UNROLL for (int row = 0; row < 4; ++row) {
    pairs[row] =
        _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(rows + ((row + 4) * rowBytes)),
                            reinterpret_cast<const __m128i*>(rows + (row * rowBytes)));
  }
  const __m256i low[] = {_mm256_unpacklo_epi32(pairs[0], pairs[1]),
                         _mm256_unpacklo_epi32(pairs[2], pairs[3])};
  const __m256i high[] = {_mm256_unpackhi_epi32(pairs[0], pairs[1]),
                          _mm256_unpackhi_epi32(pairs[2], pairs[3])};
  const __m256i words[] = {
      _mm256_unpacklo_epi64(low[0], low[1]), _mm256_unpackhi_epi64(low[0], low[1]),
      _mm256_unpacklo_epi64(high[0], high[1]), _mm256_unpackhi_epi64(high[0], high[1])};
  LLAMARUNNER_UNROLL for (int word = 0; word < 4; ++word)
      _mm256_storeu_si256(out + (word * kSides), words[word]);
}

// The same `blocks` blocks of each row.
LLAMARUNNER_AVX2 inline void interleaveBlocks(const BlockShape shape, const std::byte* rows,
                                              size_t rowBytes, size_t blocks, std::byte* out) {
  for (; blocks > 0; --blocks, rows += shape.bytes) {
    if (shape.halfBytes > 0) {
      LLAMARUNNER_UNROLL for (int row = 0; row < kPanelRows; ++row) {
        std::memcpy(out + (row * sizeof(uint16_t)), rows + (row * rowBytes) + shape.halfAt,
                    sizeof(uint16_t));
      }
      out += kPanelScaleBytes;
    }
    for (size_t at = 0; at < shape.bytes - shape.halfBytes;
         at += 16, out += 4 * sizeof(PanelInts)) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        transposeWords(rows + (side * kLanes * rowBytes) + shape.wordsAt + at, rowBytes,
                       reinterpret_cast<__m256i*>(out) + side);
      }
    }
  }
}

}  // namespace llamarunner
// NOLINTEND(modernize-avoid-c-arrays)
