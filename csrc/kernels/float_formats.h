// The formats of floats. Each gives two weights at a time.
#pragma once

#include "kernels/strip.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

template <class Format>
class FloatTile {
  static constexpr int kBlockColumns = 32;

 public:
  static constexpr int kColumns = 128;
  // As many tokens as have their sums in three quarters of the registers.
  static constexpr int kTokens = std::min(8, kRegisters * 3 / 4 / kSides);
  static constexpr int kDecodedTokens = kTokens;
  static constexpr int kMostUndecoded = kTokens;

  struct Inputs {
    float values[kColumns];
  };

  static void prepare(const float* values, int64_t blocks, Inputs& out) {
    std::memcpy(out.values, values, blocks * kBlockColumns * sizeof(float));
  }

  LLAMARUNNER_INLINE void decodeScales(const Chunk<Format>& /*chunk*/) {}

  LLAMARUNNER_INLINE void decodeWeights(const Chunk<Format>& chunk, Lookahead& ahead) {
    for (int64_t first = 0; first < chunk.blocks * kBlockColumns; first += kBlockColumns) {
      LLAMARUNNER_UNROLL for (int at = 0; at < kBlockColumns; at += 2) {
        if (at % (kColumns / kChunkParts) == 0) ahead.advance();
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          widen(chunk, side, first, at, &weights_[side][first + at]);
        }
      }
    }
  }

  template <int Tokens, bool IsDecoded>
  LLAMARUNNER_INLINE void multiply(const Chunk<Format>& chunk, const Inputs* const* inputs,
                                   StripFloats* sums, Lookahead& ahead) const {
    constexpr int kPartColumns = kColumns / kChunkParts;
    Floats totals[Tokens][kSides];
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) totals[token][side] = Floats{};
    }
    for (int64_t first = 0; first < chunk.blocks * kBlockColumns; first += kPartColumns) {
      ahead.advance();
      Floats pairs[kSides][2]{};
      LLAMARUNNER_UNROLL for (int at = 0; at < kPartColumns; ++at) {
        StripFloats weights;
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          if (!IsDecoded && at % 2 == 0) widen(chunk, side, first, at, pairs[side]);
          weights[side] = IsDecoded ? weights_[side][first + at] : pairs[side][at % 2];
        }
        LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
          const Floats input = splat(inputs[token]->values[first + at]);
          LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
            Floats total = fma(weights[side], input, totals[token][side]);
            pin(total);
            totals[token][side] = total;
          }
        }
      }
    }
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) sums[token][side] +=
          totals[token][side];
    }
  }

 private:
  // With no scales between them, the words of one block run on into the next.
  LLAMARUNNER_INLINE static void widen(const Chunk<Format>& chunk, int side, uint64_t first, int at,
                                       Floats* pair) {
    Format::widen(chunk.block(0, side), (first / 2) + (at / 2), pair);
  }

  // Padded by a cache line, so that the sides do not fall in the same set of the cache.
  Floats weights_[kSides][kColumns + (kCacheLine / sizeof(Floats))];
};

struct F32 {
  using Tile = FloatTile<F32>;
  static constexpr ggml_type kType = GGML_TYPE_F32;

  LLAMARUNNER_INLINE static void widen(Block block, int64_t pair, Floats* out) {
    out[0] = Floats(block.word(2 * pair));
    out[1] = Floats(block.word((2 * pair) + 1));
  }
};

struct F16 {
  using Tile = FloatTile<F16>;
  static constexpr ggml_type kType = GGML_TYPE_F16;

  LLAMARUNNER_INLINE static void widen(Block block, int64_t pair, Floats* out) {
    splitHalves(block.word(pair), out);
  }
};

struct BF16 {
  using Tile = FloatTile<BF16>;
  static constexpr ggml_type kType = GGML_TYPE_BF16;

  LLAMARUNNER_INLINE static void widen(Block block, int64_t pair, Floats* out) {
    const Words pairs = block.word(pair);
    out[0] = Floats(pairs << 16);
    out[1] = Floats(pairs & 0xFFFF0000);
  }
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
