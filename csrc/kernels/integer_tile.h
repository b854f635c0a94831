// What the tiles of quantized formats share. See strip.h.
//
// A format has `kIsSigned`, or else its weights run from 0 to `kLargest` and are `kCentre` too
// large. `weights(block, part, at)` gives four of each row's: word `at` of a part of 16 columns.
#pragma once

#include "kernels/dots.h"
#include "kernels/strip.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

inline constexpr float kLargestInput = 127;

struct SignedWeights {
  static constexpr bool kIsSigned = true;
  static constexpr int kLargest = 127;
  static constexpr int kCentre = 0;
};

template <int Largest, int Centre>
struct UnsignedWeights {
  static constexpr bool kIsSigned = false;
  static constexpr int kLargest = Largest;
  static constexpr int kCentre = Centre;
};

// Each byte's low nibble if `half` is 0, or its high nibble if 1.
LLAMARUNNER_INLINE Words nibblesOf(Words bytes, int half) { return bitsOf(bytes, 4 * half, 0x0F); }

// IQ4_NL's and IQ4_XS's weight for each nibble.
LLAMARUNNER_INLINE Words nonLinearWeights(Words nibbles) {
  constexpr int8_t kTable[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                               1,    13,   25,  38,  53,  69,  89,  113};
  return lookUp(repeatQuad(load<WordQuad>(kTable)), nibbles);
}

template <int Columns>
LLAMARUNNER_INLINE float largestMagnitude(const float* values) {
  Floats largest[] = {Floats{}, Floats{}};
  LLAMARUNNER_UNROLL for (int at = 0; at < Columns / kLanes; ++at) {
    largest[at % 2] = larger(largest[at % 2], magnitudeOf(load<Floats>(values + (at * kLanes))));
  }
  return largestLane(larger(largest[0], largest[1]));
}

template <class Format>
class IntegerTile {
 public:
  static constexpr int kColumns = 256;
  // As many tokens as have their sums in half of the registers.
  static constexpr int kTokens = kRegisters / 2 / kSides;
  // For this many tokens, the running totals fit in registers too.
  static constexpr int kHeldTokens = kLanes == 16 ? 6 : 2;
  // A 512-bit store is so slow that more passes over a tile cost less than totals in memory.
  static constexpr int kDecodedTokens = kLanes == 16 ? kHeldTokens : kTokens;

 protected:
  using Way = Dot<Format>;
  using Input = typename Way::Input;
  static constexpr int kStepsEachWord = sizeof(Input);
  static constexpr int kStepColumns = 4 / kStepsEachWord;

  // Rounds to the same integers as ggml does. Returns their sums, by their place in a word.
  template <int Columns>
  LLAMARUNNER_INLINE static WordQuad round(const float* values, float largest, Input* out) {
    const float factor = largest == 0 ? 0 : kLargestInput / largest;
    Words sums{};
    LLAMARUNNER_UNROLL for (int at = 0; at < Columns; at += kLanes) {
      const Ints rounded = roundToInts(load<Floats>(values + at) * factor);
      Way::storeInputs(rounded, out + at);
      sums += Words(rounded);
    }
    return sumOfQuads(sums);
  }

  LLAMARUNNER_INLINE static Words weightsAt(const Chunk<Format>& chunk, int side, uint64_t part,
                                            int64_t at) {
    constexpr int kBlockParts = Chunk<Format>::kShape.columns / 16;
    Block block = chunk.block(part / kBlockParts, side);
    part %= kBlockParts;
    if constexpr (kBlockParts > 2) {
      block.words += part / (Format::kPeriod / 16) * (Format::kPeriod / 2 * kPanelRows);
      part %= Format::kPeriod / 16;
    }
    return Format::weights(block, static_cast<int>(part), at);
  }

  LLAMARUNNER_INLINE void setWord(int64_t side, int64_t word, Words bytes) {
    LLAMARUNNER_UNROLL for (int step = 0; step < kStepsEachWord; ++step) {
      weights_[(word * kStepsEachWord) + step][side] = Way::weightsOf(bytes, step);
    }
  }

  // The sums of products over one run of columns, for each token and row.
  template <int Columns, bool HasStart, bool IsDecoded, int Tokens, class Inputs>
  LLAMARUNNER_INLINE void dotRun(const Chunk<Format>& chunk, const Inputs* const* inputs,
                                 uint64_t run, Ints (&sums)[Tokens][kSides]) const {
    constexpr int kSteps = Columns / kStepColumns;
    Words bytes[kSides]{};
    LLAMARUNNER_UNROLL for (int step = 0; step < kSteps; ++step) {
      Words weights[kSides];
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        if constexpr (IsDecoded) {
          weights[side] = weights_[(run * kSteps) + step][side];
        } else {
          if (const int word = step / kStepsEachWord; step % kStepsEachWord == 0) {
            bytes[side] = weightsAt(chunk, side, (run * (Columns / 16)) + (word / 4), word % 4);
          }
          weights[side] = Way::weightsOf(bytes[side], step % kStepsEachWord);
        }
      }
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
        const Words word =
            splatWord(&inputs[token]->values[(run * Columns) + (step * kStepColumns)]);
        const Ints start = HasStart ? Ints(splatWord(&inputs[token]->starts[run])) : Ints{};
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          Ints sum = Way::add(step == 0 ? start : sums[token][side], weights[side], word);
          pin(sum);
          sums[token][side] = sum;
        }
      }
    }
  }

 private:
  Words weights_[kColumns / kStepColumns][kSides];
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
