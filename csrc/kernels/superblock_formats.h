// The formats whose blocks are 256 weights, in groups that each have an integer scale. A weight is
// scale * groupScale * its bits, less minimum * groupMinimum where the format has those.
#pragma once

#include "kernels/integer_tile.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

template <class Format>
class SuperblockTile : public IntegerTile<Format> {
  using Base = IntegerTile<Format>;
  using Way = typename Base::Way;
  using Scaled = typename Way::Scaled;

 protected:
  static constexpr int kRunColumns = std::min(Format::kGroupColumns, Way::kLongestRun);

 private:
  // Runs this short add to the totals so often that those must stay in registers.
  static constexpr bool kHasShortRuns = kRunColumns < 16;
  static constexpr int kHeldTokens = kHasShortRuns ? 3 : Base::kHeldTokens;
  static constexpr int kRuns = Base::kColumns / kRunColumns;
  static constexpr int kGroups = Base::kColumns / Format::kGroupColumns;
  static constexpr bool kHasStart = Way::kCentre != 0;

 public:
  // A whole block for more than two tokens would overflow the cache of decoded instructions.
  static constexpr int kMostUndecoded = Format::kPeriod < Base::kColumns ? Base::kTokens : 2;
  static constexpr int kDecodedTokens = kHasShortRuns ? kHeldTokens : Base::kDecodedTokens;

  struct alignas(32) Inputs {
    typename Base::Input values[Base::kColumns];
    uint32_t starts[kHasStart ? kRuns : 1];
    int16_t groupSums[Format::kHasMinimum ? kGroups : 2];
    float scale;
  };

  static void prepare(const float* values, int64_t /*blocks*/, Inputs& out) {
    constexpr int kSize = kHasStart ? kRunColumns : Format::kGroupColumns;
    static_assert(!kHasStart || !Format::kHasMinimum);
    const float largest = largestMagnitude<Base::kColumns>(values);
    out.scale = largest / (kLargestInput * Way::kWeightUnit);
    for (int at = 0; at < Base::kColumns / kSize; ++at) {
      const WordQuad sums =
          Base::template round<kSize>(values + (at * kSize), largest, &out.values[at * kSize]);
      if constexpr (kHasStart)
        out.starts[at] = Way::startOf(sums * static_cast<uint32_t>(-Way::kCentre));
      if constexpr (Format::kHasMinimum)
        out.groupSums[at] = static_cast<int16_t>(LongSums::startOf(sums));
    }
  }

  // Where a format writes the scales of one side.
  struct Writer {
    SuperblockTile& tile;
    int side;

    LLAMARUNNER_INLINE void scale(Floats value) const { tile.scale_[side] = value; }
    LLAMARUNNER_INLINE void minimum(Floats value) const { tile.minimum_[side] = -value; }
    LLAMARUNNER_INLINE void groupScale(int group, Words bytes, int at = 0) const {
      tile.groupScales_[group][side] = Way::groupScaleOf(bytes, at);
    }
    // Four signed bytes.
    LLAMARUNNER_INLINE void groupScales(int first, Words bytes) const {
      LLAMARUNNER_UNROLL for (int at = 0; at < 4; ++at) { groupScale(first + at, bytes, at); }
    }
    LLAMARUNNER_INLINE void groupMinimums(int first, Words bytes) const {
      tile.minimumPairs_[first / 2][side] = pickBytes(bytes, 0x80018000);
      tile.minimumPairs_[(first / 2) + 1][side] = pickBytes(bytes, 0x80038002);
    }
  };

  LLAMARUNNER_INLINE void decodeScales(const Chunk<Format>& chunk) {
    LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
      Format::decodeScales(chunk.block(0, side), Writer{*this, side});
    }
  }

  LLAMARUNNER_INLINE void decodeWeights(const Chunk<Format>& chunk, Lookahead& ahead) {
    // The sides share cache lines, so they take turns.
    LLAMARUNNER_KEEP_LOOP for (int64_t at = 0; at < 4; ++at) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        if (side % (kSides / 2) == 0) ahead.advance();
        LLAMARUNNER_UNROLL for (int part = 0; part < 16; ++part) {
          this->setWord(side, (4 * part) + at, Base::weightsAt(chunk, side, part, at));
        }
      }
    }
  }

  template <int Tokens, bool IsDecoded>
  LLAMARUNNER_INLINE void multiply(const Chunk<Format>& chunk, const Inputs* const* inputs,
                                   StripFloats* sums, Lookahead& ahead) const {
    Scaled totals[Tokens][kSides];
    // With `= {}`, GCC uses a string instruction that is slow to start.
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) totals[token][side] = Scaled{};
    }
    constexpr int kRunsEachPart = kRuns / kChunkParts;
    constexpr int kUnrolled = IsDecoded ? kRunsEachPart : Format::kPeriod / kRunColumns;
    LLAMARUNNER_KEEP_LOOP for (uint64_t turn = 0; turn < kRuns / kUnrolled; ++turn) {
      LLAMARUNNER_UNROLL for (int at = 0; at < kUnrolled; ++at) {
        if (at % kRunsEachPart == 0) ahead.advance();
        addRun<Tokens, IsDecoded>(chunk, inputs, (turn * kUnrolled) + at, totals);
      }
    }
    addTotals<Tokens>(totals, inputs, sums);
  }

 protected:
  LLAMARUNNER_INLINE Scaled groupScale(uint64_t group, int64_t side) const {
    return groupScales_[group][side];
  }

  template <int Tokens>
  LLAMARUNNER_INLINE void addTotals(const Scaled (*totals)[kSides], const Inputs* const* inputs,
                                    StripFloats* sums) const {
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        const Floats total = Way::finishScaled(totals[token][side]);
        const Floats dot = Format::kHasMinimum
                               ? fma(total, scale_[side], minimumsOf(*inputs[token], side))
                               : total * scale_[side];
        sums[token][side] = fma(dot, splat(inputs[token]->scale), sums[token][side]);
      }
    }
  }

 private:
  template <int Tokens, bool IsDecoded>
  LLAMARUNNER_INLINE void addRun(Chunk<Format> chunk, const Inputs* const* inputs, uint64_t run,
                                 Scaled (*totals)[kSides]) const {
    // Runs share words. Loading those again is cheaper than the compiler's spilling them.
    if constexpr (!IsDecoded) {
      LLAMARUNNER_UNROLL for (int at = 0; at < kStripPanels;
                              ++at) __asm__ volatile("" : "+r"(chunk.panels[at]));
    }
    Ints dots[Tokens][kSides];
    this->template dotRun<kRunColumns, kHasStart, IsDecoded>(chunk, inputs, run, dots);
    // Where the totals have no registers, hiding their address stops the compiler from trying.
    if constexpr (Tokens > kHeldTokens) __asm__ volatile("" : "+r"(totals));
    const Scaled* scales = groupScales_[run / (kRuns / kGroups)];
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        totals[token][side] = Way::addScaled(totals[token][side], dots[token][side], scales[side]);
        if constexpr (Tokens > 2 && Tokens <= kHeldTokens) pin(totals[token][side]);
      }
    }
  }

  LLAMARUNNER_INLINE Floats minimumsOf(const Inputs& inputs, int side) const {
    Ints sum{};
    LLAMARUNNER_UNROLL for (int pair = 0; pair < kGroups / 2; ++pair) {
      sum += dotShorts(minimumPairs_[pair][side], splatWord(&inputs.groupSums[2 * pair]));
    }
    return toFloats(sum) * minimum_[side];
  }

  Scaled groupScales_[kGroups][kSides];
  Words minimumPairs_[kGroups / 2][kSides];
  StripFloats scale_;
  StripFloats minimum_;
};

template <int Columns, bool HasMinimum = false>
struct Groups {
  static constexpr int kGroupColumns = Columns;
  static constexpr bool kHasMinimum = HasMinimum;
  // The columns after which a block's layout repeats. `weights` need only handle one such period.
  static constexpr int kPeriod = 256;
};

// Word 0 is the scale and the minimum. Words 1 and 2 hold the 6-bit scales and minimums of groups
// 0-3. For groups 4-7, the top 2 bits are in those words' spare bits, and the low 4 in word 3.
struct GroupsWithMinimums : Groups<32, true> {
  template <class Writer>
  LLAMARUNNER_INLINE static void decodeScales(Block block, Writer out) {
    Floats halves[2];
    splitHalves(block.word(0), halves);
    out.scale(halves[0]);
    out.minimum(halves[1]);
    const Words scales = block.word(1);
    const Words minimums = block.word(2);
    const Words rest = block.word(3);
    out.groupScales(0, bitsOf(scales, 0, 0x3F));
    out.groupScales(4, bitsOf(scales, 2, 0x30) | bitsOf(rest, 0, 0x0F));
    out.groupMinimums(0, bitsOf(minimums, 0, 0x3F));
    out.groupMinimums(4, bitsOf(minimums, 2, 0x30) | bitsOf(rest, 4, 0x0F));
  }
};

// Each run of eight words holds one group in its low nibbles, and the next in its high ones.
struct Q4_K : UnsignedWeights<15, 0>, GroupsWithMinimums {
  using Tile = SuperblockTile<Q4_K>;
  static constexpr ggml_type kType = GGML_TYPE_Q4_K;
  static constexpr int kPeriod = 64;

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int64_t at) {
    return nibblesOf(block.word(4 + (part % 2 * 4) + at), part / 2);
  }
};

// Like Q4_K, but eight words of fifth bits come first, with a bit of each byte for each group.
struct Q5_K : UnsignedWeights<31, 0>, GroupsWithMinimums {
  using Tile = SuperblockTile<Q5_K>;
  static constexpr ggml_type kType = GGML_TYPE_Q5_K;

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int64_t at) {
    const int64_t word = (part % 2 * 4) + at;
    return nibblesOf(block.word(12 + (part / 4 * 8) + word), part / 2 % 2) |
           bitsOf(block.word(4 + word), (part / 2) - 4, 0x10);
  }
};

// 32 words of low nibbles, 16 of high bit pairs, and 4 of group scales. Each half of the block
// spreads a byte of high bits over four runs of 32 weights.
struct Q6_K : UnsignedWeights<63, 32>, Groups<16> {
  using Tile = SuperblockTile<Q6_K>;
  static constexpr ggml_type kType = GGML_TYPE_Q6_K;

  template <class Writer>
  LLAMARUNNER_INLINE static void decodeScales(Block block, Writer out) {
    out.scale(widenHalves(block.scales));
    LLAMARUNNER_UNROLL for (int at = 0; at < 4; ++at) out.groupScales(4 * at, block.word(48 + at));
  }

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int64_t at) {
    const int half = part / 8;
    const int run = part / 2 % 4;
    return nibblesOf(block.word((16 * half) + (part % 4 * 4) + at), run / 2) |
           bitsOf(block.word(32 + (8 * half) + (part % 2 * 4) + at), (2 * run) - 4, 0x30);
  }
};

// 8 words of third bits, with a bit of each byte for each run of 32 weights, and 16 of bit pairs.
// Then the 6-bit group scales, which are 32 too large: two words of nibbles, and one of bit pairs.
struct Q3_K : UnsignedWeights<7, 4>, Groups<16> {
  using Tile = SuperblockTile<Q3_K>;
  static constexpr ggml_type kType = GGML_TYPE_Q3_K;

  template <class Writer>
  LLAMARUNNER_INLINE static void decodeScales(Block block, Writer out) {
    out.scale(widenHalves(block.scales));
    const Words low[] = {block.word(24), block.word(25)};
    const Words high = block.word(26);
    LLAMARUNNER_UNROLL for (int at = 0; at < 4; ++at) {
      const Words scales = bitsOf(low[at % 2], at / 2 * 4, 0x0F) | bitsOf(high, (2 * at) - 4, 0x30);
      out.groupScales(4 * at, Words(Bytes(scales) - 32));
    }
  }

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int64_t at) {
    const int run = part / 2;
    const int64_t word = (part % 2 * 4) + at;
    return bitsOf(block.word(8 + (run / 4 * 8) + word), run % 4 * 2, 0x03) |
           bitsOf(block.word(word), run - 2, 0x04);
  }
};

// 4 words with each group's scale and minimum in a byte, 16 of bit pairs as in Q3_K, and one with
// the scale and the minimum.
struct Q2_K : UnsignedWeights<3, 0>, Groups<16, true> {
  using Tile = SuperblockTile<Q2_K>;
  static constexpr ggml_type kType = GGML_TYPE_Q2_K;

  template <class Writer>
  LLAMARUNNER_INLINE static void decodeScales(Block block, Writer out) {
    Floats halves[2];
    splitHalves(block.word(20), halves);
    out.scale(halves[0]);
    out.minimum(halves[1]);
    LLAMARUNNER_UNROLL for (int at = 0; at < 4; ++at) {
      const Words both = block.word(at);
      out.groupScales(4 * at, nibblesOf(both, 0));
      out.groupMinimums(4 * at, nibblesOf(both, 1));
    }
  }

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int64_t at) {
    return bitsOf(block.word(4 + (part / 8 * 8) + (part % 2 * 4) + at), part / 2 % 4 * 2, 0x03);
  }
};

// Word 0 holds the scale, and the top 2 bits of each group's scale; word 1 holds their low 4 bits.
// Group scales are stored 32 too large. Then each group has four words, as in IQ4_NL.
struct IQ4_XS : SignedWeights, Groups<32> {
  using Tile = SuperblockTile<IQ4_XS>;
  static constexpr ggml_type kType = GGML_TYPE_IQ4_XS;
  static constexpr int kPeriod = 32;

  template <class Writer>
  LLAMARUNNER_INLINE static void decodeScales(Block block, Writer out) {
    Words high = block.word(0);
    Words low = block.word(1);
    Floats halves[2];
    splitHalves(high, halves);
    out.scale(halves[0]);
    LLAMARUNNER_UNROLL for (int group = 0; group < 8; ++group, high >>= 2, low >>= 4) {
      out.groupScale(group, ((low & 0x0F) | ((high >> 12) & 0x30)) - 32);
    }
  }

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int64_t at) {
    return nonLinearWeights(nibblesOf(block.word(2 + at), part));
  }
};

// Each half of a block has three runs of four words. Their bytes each hold two weights in their low
// six bits. The top bits of the first two runs are two more, whose third bits are the last run's.
struct SketchFormat : UnsignedWeights<7, 0>, Groups<32> {
  using Tile = SuperblockTile<SketchFormat>;
  static constexpr ggml_type kType = kSketchType;

  template <class Writer>
  LLAMARUNNER_INLINE static void decodeScales(Block /*block*/, Writer out) {
    out.scale(splat(1));
    LLAMARUNNER_UNROLL for (int group = 0; group < 8; ++group) out.groupScale(group, Words{} + 1);
  }

  LLAMARUNNER_INLINE static Words weights(Block block, int part, int64_t at) {
    const int64_t first = (part / 8 * 12) + at;
    const int field = part % 8;
    if (field < 6) return bitsOf(block.word(first + (field / 2 * 4)), field % 2 * 3, 0x07);
    return bitsOf(block.word(first + (field % 2 * 4)), 6, 0x03) |
           bitsOf(block.word(first + 8), 4 + (field % 2), 0x04);
  }
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
