// The formats with a scale for every 32 weights, or every 16. Each gives those scales, a minimum to
// add where it has one, and its weights four at a time.
#pragma once

#include "kernels/integer_tile.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

template <class Format>
class BlockTile : public IntegerTile<Format> {
  using Base = IntegerTile<Format>;
  using Way = typename Base::Way;
  static constexpr int kPartColumns = 32;  // of inputs that are rounded together
  static constexpr int kBlockParts = Chunk<Format>::kShape.columns / kPartColumns;
  static constexpr int kRunColumns = Format::kScaleColumns;
  static constexpr int kPartRuns = kPartColumns / kRunColumns;
  static constexpr int kBlockRuns = kBlockParts * kPartRuns;
  static constexpr int kRuns = kChunkParts * kPartRuns;
  // If 16-bit sums cannot overflow, it is cheaper to subtract the centre later, as a float offset.
  static constexpr bool kHasOffset =
      !Way::kStartIsFree && Format::kLargest <= 16 && Way::kCentre != 0;
  static constexpr bool kHasStart = Way::kCentre != 0 && !kHasOffset;
  static_assert(Way::kLongestRun >= kRunColumns);
  struct Nothing {};

 public:
  // Q8_0 is so cheap to decode that decoding twice beats storing a tile. Q5_0 and Q5_1 are so
  // costly that a tile pays from three tokens on.
  static constexpr int kMostUndecoded = Format::kType == GGML_TYPE_Q8_0 ? 2 * Base::kTokens
                                        : Format::kLargest == 31        ? 2
                                                                        : Base::kTokens;

  struct alignas(32) Inputs {
    typename Base::Input values[Base::kColumns];
    float scales[kChunkParts];
    union {
      uint32_t starts[kRuns];
      float offsets[kRuns];
    };
    [[no_unique_address]] std::conditional_t<Format::kHasMinimum, float[kRuns], Nothing> totals;
  };

  static void prepare(const float* values, int64_t blocks, Inputs& out) {
    for (int64_t part = 0; part < blocks * kBlockParts; ++part) {
      const float largest = largestMagnitude<kPartColumns>(values + (part * kPartColumns));
      const float scale = largest * (1 / (kLargestInput * Way::kWeightUnit));
      out.scales[part] = scale;
      for (int64_t run = part * kPartRuns; run < (part + 1) * kPartRuns; ++run) {
        const WordQuad sums = Base::template round<kRunColumns>(
            values + (run * kRunColumns), largest, &out.values[run * kRunColumns]);
        const WordQuad starts = sums * static_cast<uint32_t>(-Way::kCentre);
        if constexpr (Format::kHasMinimum) out.totals[run] = scale * totalOf(sums);
        if constexpr (kHasOffset) {
          out.offsets[run] = scale * totalOf(starts);
        } else {
          out.starts[run] = Way::startOf(starts);
        }
      }
    }
  }

  // A block's scale is read along with its weights.
  LLAMARUNNER_INLINE void decodeScales(const Chunk<Format>& /*chunk*/) {}

  LLAMARUNNER_INLINE void decodeWeights(const Chunk<Format>& chunk, Lookahead& ahead) {
    constexpr int kWords = kRunColumns / 4;
    for (int64_t run = 0; run < chunk.blocks * kBlockRuns; ++run) {
      if (run % kPartRuns == 0) ahead.advance();
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        const RunScale scale = scaleOf(chunk, run, side);
        scales_[run][side] = scale.factor;
        if constexpr (Format::kHasMinimum) minimums_[run][side] = scale.minimum;
        Words words[kWords];
        LLAMARUNNER_UNROLL for (int at = 0; at < kWords; ++at) {
          words[at] = Base::weightsAt(chunk, side, (run * (kWords / 4)) + (at / 4), at % 4);
        }
        LLAMARUNNER_UNROLL for (int at = 0; at < kWords; ++at) {
          this->setWord(side, (kWords * run) + at, words[at]);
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
    for (int64_t run = 0; run < chunk.blocks * kBlockRuns; ++run) {
      if (run % kPartRuns == 0) ahead.advance();
      Ints dots[Tokens][kSides];
      this->template dotRun<kRunColumns, kHasStart, IsDecoded>(chunk, inputs, run, dots);
      RunScale scales[kSides];
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        scales[side] = IsDecoded ? decodedScaleOf(run, side) : scaleOf(chunk, run, side);
      }
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
        const Floats scale = splat(inputs[token]->scales[run / kPartRuns]);
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          const Floats dot = Way::finish(dots[token][side]);
          Floats& sum = kIsHeld ? held[token][side] : sums[token][side];
          if constexpr (kHasOffset) {
            sum =
                fma(fma(dot, scale, splat(inputs[token]->offsets[run])), scales[side].factor, sum);
          } else {
            sum = fma(dot, scales[side].factor * scale, sum);
          }
          if constexpr (Format::kHasMinimum)
            sum = fma(scales[side].minimum, splat(inputs[token]->totals[run]), sum);
          if constexpr (kIsHeld) pin(sum);
        }
      }
    }
    if constexpr (kIsHeld) copySums<Tokens>(held, sums);
  }

 private:
  struct RunScale {
    Floats factor;
    Floats minimum;
  };

  LLAMARUNNER_INLINE static RunScale scaleOf(const Chunk<Format>& chunk, uint64_t run, int side) {
    const Block block = chunk.block(run / kBlockRuns, side);
    if constexpr (Format::kHasMinimum) {
      Floats halves[2];
      splitHalves(block.word(0), halves);
      // The sums lack the centre, so the minimum makes up for it.
      return {halves[0],
              Way::kCentre == 0 ? halves[1] : fma(halves[0], splat(Way::kCentre), halves[1])};
    } else {
      return {Format::scale(block, run % kBlockRuns), Floats{}};
    }
  }

  LLAMARUNNER_INLINE RunScale decodedScaleOf(int64_t run, int side) const {
    return {scales_[run][side], Format::kHasMinimum ? minimums_[run][side] : Floats{}};
  }

  LLAMARUNNER_INLINE static float totalOf(WordQuad sums) {
    return static_cast<float>(static_cast<int32_t>(LongSums::startOf(sums)));
  }

  template <int Tokens>
  LLAMARUNNER_INLINE static void copySums(const StripFloats* from, StripFloats* to) {
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        to[token][side] = from[token][side];
      }
    }
  }

  StripFloats scales_[kRuns];
  StripFloats minimums_[Format::kHasMinimum ? kRuns : 1];
};

// With a minimum, word 0 is the scale and the minimum.
template <int Columns, bool HasMinimum = false>
struct ScaledRuns {
  static constexpr int kScaleColumns = Columns;
  static constexpr bool kHasMinimum = HasMinimum;
};

struct HalfScale : ScaledRuns<32> {
  LLAMARUNNER_INLINE static Floats scale(Block block, int /*run*/) {
    return widenHalves(block.scales);
  }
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

struct Q5_1 : UnsignedWeights<31, 16>, ScaledRuns<32, true> {
  using Tile = BlockTile<Q5_1>;
  static constexpr ggml_type kType = GGML_TYPE_Q5_1;

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int at) {
    block.words += kPanelRows * 4;
    return Q5_0::weights(block, part, at);
  }
};

struct Q4_1 : UnsignedWeights<15, 0>, ScaledRuns<32, true> {
  using Tile = BlockTile<Q4_1>;
  static constexpr ggml_type kType = GGML_TYPE_Q4_1;

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int at) {
    return nibblesOf(block.word(1 + at), part);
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
struct FloatNibbles : UnsignedWeights<24, 12> {
  LLAMARUNNER_INLINE static Words doubled(Words nibbles) {
    constexpr uint8_t kTable[] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
    return lookUp(repeatQuad(load<WordQuad>(kTable)), nibbles);
  }
};

struct MXFP4 : FloatNibbles, ScaledRuns<32> {
  using Tile = BlockTile<MXFP4>;
  static constexpr ggml_type kType = GGML_TYPE_MXFP4;

  // The scale is a float's exponent alone, which we halve. The two smallest become zero.
  LLAMARUNNER_INLINE static Floats scale(Block block, int /*run*/) {
    const Ints exponent = widenBytes(block.scales) & 0xFF;
    return Floats(((exponent - 1) & (exponent > 0)) << 23);
  }

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int at) {
    return doubled(nibblesOf(block.word(at), part));
  }
};

// A word of four scales, and then two words for each scale's 16 weights.
struct NVFP4 : FloatNibbles, ScaledRuns<16> {
  using Tile = BlockTile<NVFP4>;
  static constexpr ggml_type kType = GGML_TYPE_NVFP4;
  static constexpr int kPeriod = 64;

  // A scale is a float with four bits of exponent and three of fraction, which we halve. Without an
  // exponent it has no leading one. Like ggml, we ignore its sign and take its NaN for zero.
  LLAMARUNNER_INLINE static Floats scale(Block block, int run) {
    const Words bits = (block.word(0) >> (8 * run)) & 0xFF;
    const auto normal = Floats(((bits & 0x7F) << 20) + (119 << 23));
    const Floats subnormal = fma(normal, splat(2), splat(-0x1p-7F));
    return Floats(Ints(subnormal < normal ? subnormal : normal) & (bits != 0x7F));
  }

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int at) {
    return doubled(nibblesOf(block.word(1 + (2 * part) + (at % 2)), at / 2));
  }
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
