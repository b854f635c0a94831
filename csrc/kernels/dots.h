// The ways to multiply a word of integer weights by a word of a token, and add it up.
//
// A format's weights are signed bytes, or unsigned ones that are `kCentre` too large. Instead of
// subtracting that from each weight, a sum starts at minus the centre times the inputs.
#pragma once

#include "kernels/strip.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

// For sums in 32-bit lanes, which group scales multiply as floats.
struct LongSums {
  using Scaled = Floats;
  static constexpr int kLongestRun = 32;  // of columns in one sum
  static constexpr bool kStartIsFree = true;

  // From the sums of the inputs in each byte of a word.
  LLAMARUNNER_INLINE static uint32_t startOf(WordQuad sums) {
    return sums[0] + sums[1] + sums[2] + sums[3];
  }
  LLAMARUNNER_INLINE static Floats finish(Ints sums) { return toFloats(sums); }
  // From one signed byte of each word.
  LLAMARUNNER_INLINE static Scaled groupScaleOf(Words bytes, int at) {
    return toFloats(Ints(bytes << (24 - (8 * at))) >> 24);
  }
  LLAMARUNNER_INLINE static Scaled addScaled(Scaled total, Ints sums, Scaled scale) {
    return fma(toFloats(sums), scale, total);
  }
  LLAMARUNNER_INLINE static Floats finishScaled(Scaled total) { return total; }
};

#ifdef LLAMARUNNER_HAS_BYTE_DOT

template <class Format>
struct Dot : LongSums {
  using Input = int8_t;
  static constexpr bool kFlipsSign = Format::kIsSigned && !kDotTakesSignedWeights;
  static constexpr int kCentre = kFlipsSign ? 128 : Format::kCentre;
  static constexpr float kWeightUnit = 1;

  LLAMARUNNER_INLINE static void storeInputs(Ints values, Input* to) { storeBytes(values, to); }
  LLAMARUNNER_INLINE static Words weightsOf(Words bytes, int /*step*/) {
    return kFlipsSign ? bytes ^ 0x80808080 : bytes;
  }
  LLAMARUNNER_INLINE static Ints add(Ints sums, Words weights, Words inputs) {
    return dotBytes(sums, weights, inputs);
  }
};

#else

// AVX2 multiplies unsigned by signed bytes into 16-bit lanes. One may wrap on the way, so long as
// it ends within range.
template <class Format>
struct ShortDot {
  using Input = int8_t;
  using Scaled = Ints;
  static constexpr int kCentre = Format::kCentre;
  static constexpr float kWeightUnit = 1;
  static constexpr int kMagnitude = std::max(kCentre, Format::kLargest - kCentre);
  static constexpr int kLongestRun = kMagnitude <= 16 ? 32 : kMagnitude <= 32 ? 16 : 8;
  static constexpr bool kStartIsFree = false;

  LLAMARUNNER_INLINE static void storeInputs(Ints values, Input* to) { storeBytes(values, to); }
  LLAMARUNNER_INLINE static Words weightsOf(Words bytes, int /*step*/) { return bytes; }
  LLAMARUNNER_INLINE static uint32_t startOf(WordQuad sums) {
    return ((sums[0] + sums[1]) & 0xFFFF) | ((sums[2] + sums[3]) << 16);
  }
  LLAMARUNNER_INLINE static Ints add(Ints sums, Words weights, Words inputs) {
    return Ints(
        _mm256_add_epi16(__m256i(sums), _mm256_maddubs_epi16(__m256i(weights), __m256i(inputs))));
  }
  LLAMARUNNER_INLINE static Floats finish(Ints sums) {
    return toFloats(dotShorts(Words(sums), Words{} + 0x00010001));
  }
  LLAMARUNNER_INLINE static Scaled groupScaleOf(Words bytes, int at) {
    // Formats with minimums have no negative scales.
    if constexpr (Format::kHasMinimum)
      return Ints(pickBytes(bytes, 0x80008000 + (0x00010001 * at)));
    return Ints(_mm256_srai_epi16(__m256i(pickBytes(bytes, 0x01010101 * at)), 8));
  }
  LLAMARUNNER_INLINE static Scaled addScaled(Scaled total, Ints sums, Scaled scale) {
    return total + dotShorts(Words(sums), Words(scale));
  }
  LLAMARUNNER_INLINE static Floats finishScaled(Scaled total) { return toFloats(total); }
};

// AVX2 cannot multiply two signed bytes. Widening both to 16 bits costs less than moving the sign
// to one side, because a widened weight serves every token.
struct WidenedDot : LongSums {
  using Input = int16_t;
  static constexpr int kCentre = 0;
  static constexpr float kWeightUnit = 256;  // a weight becomes the high byte of 16 bits

  // Stores each four inputs in the order 0, 2, 1, 3, to match `weightsOf`.
  LLAMARUNNER_INLINE static void storeInputs(Ints values, Input* to) {
    store(narrowToShorts(Ints(_mm256_shuffle_epi32(__m256i(values), 0xD8))), to);
  }
  LLAMARUNNER_INLINE static Words weightsOf(Words bytes, int step) {
    return step == 0 ? Words(_mm256_slli_epi16(__m256i(bytes), 8)) : bytes & 0xFF00FF00;
  }
  LLAMARUNNER_INLINE static Ints add(Ints sums, Words weights, Words inputs) {
    return sums + dotShorts(weights, inputs);
  }
};

template <class Format>
using Dot = std::conditional_t<Format::kIsSigned, WidenedDot, ShortDot<Format> >;

#endif

}  // namespace llamarunner::LLAMARUNNER_VARIANT
