// The formats whose blocks are 32 weights and a scale. Each gives a block's scale, and its weights
// four at a time.
#pragma once

#include "kernels/integer_tile.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

template <class Format>
class BlockTile : public IntegerTile<Format> {
  using Base = IntegerTile<Format>;
  using Way = typename Base::Way;
  static constexpr int kBlockColumns = 32;
  // If 16-bit sums cannot overflow, it is cheaper to subtract the centre later, as a float offset.
  static constexpr bool kHasOffset = !Way::kStartIsFree && Format::kLargest <= 16;
  static constexpr bool kHasStart = Way::kCentre != 0 && !kHasOffset;
  static_assert(Way::kLongestRun >= kBlockColumns);

 public:
  // Q8_0 is so cheap to decode that decoding twice beats storing a tile. Q5_0 is so costly that a
  // tile pays from three tokens on.
  static constexpr int kMostUndecoded = Format::kType == GGML_TYPE_Q8_0   ? 2 * Base::kTokens
                                        : Format::kType == GGML_TYPE_Q5_0 ? 2
                                                                          : Base::kTokens;

  struct alignas(32) Inputs {
    typename Base::Input values[Base::kColumns];
    float scales[kChunkParts];
    union {
      uint32_t starts[kChunkParts];
      float offsets[kChunkParts];
    };
  };

  static void prepare(const float* values, int64_t blocks, Inputs& out) {
    for (int64_t block = 0; block < blocks; ++block, values += kBlockColumns) {
      const float largest = largestMagnitude<kBlockColumns>(values);
      const WordQuad starts =
          Base::template round<kBlockColumns>(values, largest, &out.values[block * kBlockColumns]) *
          static_cast<uint32_t>(-Way::kCentre);
      out.scales[block] = largest * (1 / (kLargestInput * Way::kWeightUnit));
      if constexpr (kHasOffset) {
        out.offsets[block] =
            out.scales[block] * static_cast<float>(static_cast<int32_t>(LongSums::startOf(starts)));
      } else {
        out.starts[block] = Way::startOf(starts);
      }
    }
  }

  // A block's scale is read along with its weights.
  LLAMARUNNER_INLINE void decodeScales(const Chunk<Format>& /*chunk*/) {}

  LLAMARUNNER_INLINE void decodeWeights(const Chunk<Format>& chunk, Lookahead& ahead) {
    for (int64_t index = 0; index < chunk.blocks; ++index) {
      ahead.advance();
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        const Block block = chunk.block(index, side);
        scales_[index][side] = Format::scale(block);
        Words words[8];
        LLAMARUNNER_UNROLL for (int at = 0; at < 8; ++at) {
          words[at] = Format::weights(block, at / 4, at % 4);
        }
        LLAMARUNNER_UNROLL for (int at = 0; at < 8; ++at) {
          this->setWord(side, (8 * index) + at, words[at]);
        }
      }
    }
  }

  template <int Tokens, bool IsDecoded>
  LLAMARUNNER_INLINE void multiply(const Chunk<Format>& chunk, const Inputs* const* inputs,
                                   StripFloats* sums, Lookahead& ahead) const {
    constexpr bool kIsHeld = Tokens <= Base::kHeldTokens;
    StripFloats held[Tokens];
    if constexpr (kIsHeld) copySums<Tokens>(sums, held);
    for (int64_t block = 0; block < chunk.blocks; ++block) {
      ahead.advance();
      Ints dots[Tokens][kSides];
      this->template dotRun<kBlockColumns, kHasStart, IsDecoded>(chunk, inputs, block, dots);
      StripFloats scales;
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        scales[side] = IsDecoded ? scales_[block][side] : Format::scale(chunk.block(block, side));
      }
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
        const Floats scale = splat(inputs[token]->scales[block]);
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          const Floats dot = Way::finish(dots[token][side]);
          Floats& sum = kIsHeld ? held[token][side] : sums[token][side];
          if constexpr (kHasOffset) {
            sum = fma(fma(dot, scale, splat(inputs[token]->offsets[block])), scales[side], sum);
          } else {
            sum = fma(dot, scales[side] * scale, sum);
          }
          if constexpr (kIsHeld) pin(sum);
        }
      }
    }
    if constexpr (kIsHeld) copySums<Tokens>(held, sums);
  }

 private:
  template <int Tokens>
  LLAMARUNNER_INLINE static void copySums(const StripFloats* from, StripFloats* to) {
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        to[token][side] = from[token][side];
      }
    }
  }

  StripFloats scales_[kChunkParts];
};

struct HalfScale {
  LLAMARUNNER_INLINE static Floats scale(Block block) { return widenHalves(block.scales); }
};

struct Q8_0 : SignedWeights, HalfScale {
  using Tile = BlockTile<Q8_0>;
  static constexpr ggml_type kType = GGML_TYPE_Q8_0;

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int at) {
    return block.word((4 * part) + at);
  }
};

struct Q5_0 : UnsignedWeights<31, 16>, HalfScale {
  using Tile = BlockTile<Q5_0>;
  static constexpr ggml_type kType = GGML_TYPE_Q5_0;

  // Word 0 has the fifth bits. Each byte masks out its own, and clamping turns that into 0 or 16.
  LLAMARUNNER_INLINE static Words weights(Block block, int part, int at) {
    const Words bits = block.word(0) << (at % 2 == 0 ? 4 : 0);
    const auto own = Bytes(pickBytes(bits, 0x01010101 * ((2 * part) + (at / 2))) & 0x80402010);
    const Bytes sixteen = Bytes{} + 16;
    return nibblesOf(block.word(1 + at), part) | Words(own < sixteen ? own : sixteen);
  }
};

struct Q4_0 : UnsignedWeights<15, 8>, HalfScale {
  using Tile = BlockTile<Q4_0>;
  static constexpr ggml_type kType = GGML_TYPE_Q4_0;

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int at) {
    return nibblesOf(block.word(at), part);
  }
};

struct IQ4_NL : SignedWeights, HalfScale {
  using Tile = BlockTile<IQ4_NL>;
  static constexpr ggml_type kType = GGML_TYPE_IQ4_NL;

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int at) {
    return nonLinearWeights(nibblesOf(block.word(at), part));
  }
};

// A nibble is a 4-bit float. Doubled, those are whole numbers from -12 to 12.
struct MXFP4 : UnsignedWeights<24, 12> {
  using Tile = BlockTile<MXFP4>;
  static constexpr ggml_type kType = GGML_TYPE_MXFP4;

  // The scale is a float's exponent alone, which we halve. The two smallest become zero.
  LLAMARUNNER_INLINE static Floats scale(Block block) {
    const Ints exponent = widenBytes(block.scales) & 0xFF;
    return Floats(((exponent - 1) & (exponent > 0)) << 23);
  }

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int at) {
    constexpr uint8_t kTable[] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
    return lookUp(repeatQuad(load<WordQuad>(kTable)), nibblesOf(block.word(at), part));
  }
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
