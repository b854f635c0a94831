// F16 weights and their inputs as whole numbers of 13 bits, with a scale for each 128 columns. x86
// multiplies those twice as fast as floats. The error is about that of an F16 itself, unless a few
// columns dwarf the others, and always 32 times smaller than Q8_0's. See strip.h.
#pragma once

#include "kernels/strip.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

template <class Format>
class RoundedTile {
  static constexpr int kBlockWords = 16;
  // A chunk's sum of products then just fits in 32 bits.
  static constexpr float kLargest = 4095;
  using Shorts = int16_t __attribute__((vector_size(4 * kLanes)));
  using HalfOfShorts = int16_t __attribute__((vector_size(2 * kLanes)));

 public:
  static constexpr int kColumns = 128;
  static constexpr int kTokens = kRegisters > 16 ? 8 : 5;
  static constexpr int kDecodedTokens = kTokens;
  static constexpr int kMostUndecoded = 0;

  struct alignas(32) Inputs {
    int16_t values[kColumns];
    float scale;
  };

  static void prepare(const float* values, int64_t blocks, Inputs& out) {
    const int64_t columns = 2 * kBlockWords * blocks;
    Ints largest{};  // compared as bits, so that a NaN wins
    for (int64_t at = 0; at < columns; at += kLanes) {
      const auto bits = Ints(magnitudeOf(load<Floats>(values + at)));
      largest = bits > largest ? bits : largest;
    }
    int32_t bits = 0;
    for (int lane = 0; lane < kLanes; ++lane) bits = std::max<int32_t>(bits, largest[lane]);
    out.scale = std::bit_cast<float>(bits) / kLargest;
    const Floats factor = factorFor(splat(out.scale));
    for (int64_t at = 0; at < columns; at += kLanes)
      storeRounded(load<Floats>(values + at), factor, out.values + at);
  }

  LLAMARUNNER_INLINE void decodeScales(const Chunk<Format>& chunk) {
    LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
      const Block block = chunk.block(0, side);
      Shorts largest{};
      for (int64_t first = 0; first < chunk.blocks * kBlockWords; first += kBlockWords) {
        LLAMARUNNER_UNROLL for (int at = 0; at < kBlockWords; ++at) {
          const auto bits = Shorts(block.word(first + at) & 0x7FFF7FFF);
          largest = bits > largest ? bits : largest;
        }
      }
      // Each half of a word gets its row's largest.
      const auto swapped = Shorts((Words(largest) >> 16) | (Words(largest) << 16));
      largest = swapped > largest ? swapped : largest;
      Floats pair[2];
      splitHalves(Words(largest), pair);
      scales_[side] = pair[0] / kLargest;
      LLAMARUNNER_UNROLL for (int half = 0; half < 2; ++half) {
        const auto* halves = reinterpret_cast<const HalfOfShorts*>(&largest) + half;
        factors_[side][half] = factorFor(widenHalves(halves) / kLargest);
      }
    }
  }

  LLAMARUNNER_INLINE void decodeWeights(const Chunk<Format>& chunk, Lookahead& ahead) {
    for (int64_t first = 0; first < chunk.blocks * kBlockWords; first += kPartWords) {
      ahead.advance();
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        const std::byte* words = chunk.block(0, side).words + (first * kPanelRows * 4);
        LLAMARUNNER_UNROLL for (int at = 0; at < 2 * kPartWords; ++at) {
          const Floats values =
              widenHalves(words + (at / 2 * kPanelRows * 4) + (at % 2 * sizeof(HalfOfShorts)));
          storeRounded(
              values, factors_[side][at % 2],
              reinterpret_cast<HalfOfShorts*>(&weights_[first + (at / 2)][side]) + (at % 2));
        }
      }
    }
  }

  template <int Tokens, bool IsDecoded>
  LLAMARUNNER_INLINE void multiply(const Chunk<Format>& chunk, const Inputs* const* inputs,
                                   StripFloats* sums, Lookahead& ahead) const {
    Ints totals[Tokens][kSides];
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) totals[token][side] = Ints{};
    }
    for (int64_t first = 0; first < chunk.blocks * kBlockWords; first += kPartWords) {
      ahead.advance();
      LLAMARUNNER_UNROLL for (int at = 0; at < kPartWords; ++at) {
        Words weights[kSides];
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          weights[side] = weights_[first + at][side];
          pin(weights[side]);
        }
        LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
          const Words input = splatWord(&inputs[token]->values[2 * (first + at)]);
          LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
            Ints total = addDotShorts(totals[token][side], weights[side], input);
            pin(total);
            totals[token][side] = total;
          }
        }
      }
    }
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        sums[token][side] = fma(toFloats(totals[token][side]), scales_[side] * inputs[token]->scale,
                                sums[token][side]);
      }
    }
  }

 private:
  static constexpr int kPartWords = kColumns / 2 / kChunkParts;

  // Zero where the scale is too small to divide by. If it is not finite, it spoils the sums itself.
  LLAMARUNNER_INLINE static Floats factorFor(Floats scale) {
    return Floats(Ints(1 / scale) & (scale > 1e-30F));
  }

  // Adding 1.5 * 2^23 leaves the rounded number in the low bits.
  LLAMARUNNER_INLINE static void storeRounded(Floats values, Floats factor, void* to) {
    store(__builtin_convertvector(Ints(fma(values, factor, splat(0x1.8p23F))), HalfOfShorts), to);
  }

  Words weights_[kColumns / 2][kSides];
  StripFloats scales_;
  Floats factors_[kSides][2];  // for the two halves of a vector of words
};

struct RoundedF16 {
  using Tile = RoundedTile<RoundedF16>;
  static constexpr ggml_type kType = GGML_TYPE_F16;
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
