// A product takes a strip of rows at a time, which is one panel or two, and goes along it in
// chunks. For many tokens, each chunk is decoded once into a tile in the first-level cache, where
// they all multiply it. For a few, weights are decoded as they are multiplied, and never stored.
//
// A tile has:
//   kColumns, kTokens                        a chunk's width, and how many tokens fit in registers
//   kMostUndecoded                           how many are a few
//   kDecodedTokens                           how many multiply a decoded tile at once
//   Inputs, prepare(values, blocks, inputs)  a chunk of a token
//   decodeScales(chunk), decodeWeights(chunk, ahead)
//   multiply<Tokens, IsDecoded>(chunk, inputs, sums, ahead)
#pragma once

#include "kernels/vector_math.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

// A *side* is one vector of a strip's rows. With only one side, loads would outnumber multiplies.
inline constexpr int kSides = std::max<int>(2, kPanelRows / kLanes);
inline constexpr int kPanelSides = kPanelRows / kLanes;
inline constexpr int kStripPanels = kSides / kPanelSides;
// Every tile decodes and multiplies a chunk in this many parts.
inline constexpr int kChunkParts = 8;

using StripFloats = Floats[kSides];

// One block of kLanes rows of a panel.
struct Block {
  const std::byte* scales;
  const std::byte* words;

  LLAMARUNNER_INLINE Words word(int64_t index) const {
    auto value = load<Words>(words + (index * kPanelRows * 4));
    pin(value);
    return value;
  }
};

template <class Format>
struct Chunk {
  static constexpr BlockShape kShape = blockShapeOf(Format::kType);

  const std::byte* panels[kStripPanels];
  int64_t blocks;

  LLAMARUNNER_INLINE Block block(int64_t index, int side) const {
    const std::byte* from = panels[side / kPanelSides] + (index * kShape.bytes * kPanelRows);
    const int row = side % kPanelSides * kLanes;
    return {.scales = from + (row * kShape.scaleBytes()),
            .words = from + (kPanelRows * kShape.scaleBytes()) + (row * 4)};
  }
};

// Prefetches weights a little at a time. Fetching all at once would stall until they came, and
// memory would then idle while we multiply.
struct Lookahead {
  static constexpr int kRuns = kStripPanels == 1 ? 4 : 2;

  uintptr_t address;  // not a pointer, because it runs past the end of the weights
  size_t bytesEachPart;
  size_t toNextRun;  // 0 if there is only one

  LLAMARUNNER_INLINE void advance() {
    if (kRuns == 4 && toNextRun != 0) {
      // A part is only a line or two of each run, so rounding it up would fetch much twice.
      uintptr_t line = GGML_PAD(address, kCacheLine);
      for (address += bytesEachPart; line < address; line += kCacheLine) {
        LLAMARUNNER_UNROLL for (int run = 0; run < kRuns; ++run) fetch(line + (run * toNextRun));
      }
      return;
    }
    for (const uintptr_t end = address + bytesEachPart; address < end; address += kCacheLine) {
      fetch(address);
      if (kRuns == 2 && toNextRun != 0) fetch(address + toNextRun);
    }
  }

  LLAMARUNNER_INLINE static void fetch(uintptr_t line) {
    __builtin_prefetch(reinterpret_cast<const void*>(line));  // NOLINT(*-no-int-to-ptr)
  }
};

// Turns the same `blocks` blocks of sixteen rows into their part of a panel.
inline void interleaveBlocks(const BlockShape shape, const std::byte* rows, size_t rowBytes,
                             int64_t blocks, std::byte* out) {
  for (; blocks > 0; --blocks, rows += shape.bytes) {
    const std::byte* scales = rows + shape.scaleAt();
    if (shape.scaleBytes() == 1) {
      for (int row = 0; row < kPanelRows; ++row) out[row] = scales[row * rowBytes];
    } else if (shape.scaleBytes() == 2) {
      LLAMARUNNER_UNROLL for (int row = 0; row < kPanelRows; ++row) {
        store(load<uint16_t>(scales + (row * rowBytes)), out + (2 * row));
      }
    }
    out += kPanelRows * shape.scaleBytes();
    for (size_t next = 0; next < shape.wordBytes(); next += 16) {
      // The last four words may overlap the four before.
      const size_t at = std::min(next, shape.wordBytes() - 16);
      LLAMARUNNER_UNROLL for (int row = 0; row < kPanelRows; row += kLanes) {
        Words words[4];
        transposeWords(rows + (row * rowBytes) + shape.wordsAt() + at, rowBytes, words);
        LLAMARUNNER_UNROLL for (int word = 0; word < 4; ++word) {
          store(words[word], out + ((at + (4 * word)) * kPanelRows) + (4 * row));
        }
      }
    }
    out += kPanelRows * shape.wordBytes();
  }
}

inline void interleave(const Matrix& matrix, const std::byte* rows, std::byte* panels) {
  const BlockShape shape = blockShapeOf(matrix.type);
  const size_t rowBytes = matrix.rowBytes();
  for (int64_t panel = 0; panel < matrix.panelCount(); ++panel) {
    interleaveBlocks(shape, rows + (matrix.firstRowOf(panel) * rowBytes), rowBytes,
                     matrix.columns / shape.columns, panels + (panel * kPanelRows * rowBytes));
  }
}

}  // namespace llamarunner::LLAMARUNNER_VARIANT
