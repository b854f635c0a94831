// The formats whose blocks are 256 weights, stored as indices of entries in a codebook. A weight is
// scale * groupScale * what its code stands for. A *part* is 32 weights.
#pragma once

#include "kernels/codebook_tile.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

// Moves each word's four lowest fields of this many bits to a byte each.
template <int Bits>
LLAMARUNNER_INLINE Words spreadFields(Words fields) {
  constexpr uint32_t kPair = (1U << (2 * Bits)) - 1;
  constexpr uint32_t kEven = ((1U << Bits) - 1) * 0x00010001;
  const Words pairs = (fields & kPair) | ((fields << (16 - (2 * Bits))) & (kPair << 16));
  return (pairs & kEven) | ((pairs << (8 - Bits)) & (kEven << 8));
}

// Each byte has seven signs. The eighth makes the number of minuses even.
LLAMARUNNER_INLINE Words withEighthSigns(Words signs) {
  const Words isOdd = repeatQuad(WordQuad{0x00808000, 0x80000080, 0x80000080, 0x00808000});
  return signs | lookUp(isOdd, nibblesOf(signs ^ (signs >> 4), 0));
}

// A group's scale is stored as n, and stands for 2n + 1.
LLAMARUNNER_INLINE Words oddScales(Words bytes) { return bytes + bytes + 0x01010101; }

// Eight groups' scales, a nibble each.
template <class Writer>
LLAMARUNNER_INLINE void unpackScaleNibbles(Words nibbles, int first, Writer out) {
  const Words scales[] = {oddScales(nibblesOf(nibbles, 0)), oddScales(nibblesOf(nibbles, 1))};
  LLAMARUNNER_UNROLL for (int at = 0; at < 8; ++at) {
    out.groupScale(first + at, scales[at % 2], at / 2);
  }
}

// A word with four times seven signs, and then the part's scale.
template <class Writer>
LLAMARUNNER_INLINE void unpackSignsAndScale(Words word, int part, Writer out) {
  out.signs(part, withEighthSigns(spreadFields<7>(word)));
  out.groupScale(part, oddScales(word >> 28));
}

// 16 words of indices, 2 of their ninth bits, 8 of signs, and one of group scales.
struct IQ3_S {
  using Tile = CodebookTile<IQ3_S, CodedWeights<15, 32>, 4>;
  static constexpr ggml_type kType = GGML_TYPE_IQ3_S;

  template <class Writer>
  LLAMARUNNER_INLINE static void unpack(Block block, Writer out) {
    out.scale(widenHalves(block.scales));
    unpackScaleNibbles(block.word(26), 0, out);
    LLAMARUNNER_UNROLL for (int at = 0; at < 16; ++at) {
      out.indices(4 * at, block.word(at),
                  spreadFields<1>(block.word(16 + (at / 8)) >> (at % 8 * 4)));
    }
    LLAMARUNNER_UNROLL for (int part = 0; part < 8; ++part) out.signs(part, block.word(18 + part));
  }
};

// 16 words of indices, and then a word of signs and scale for each part.
struct IQ3_XXS {
  using Tile = CodebookTile<IQ3_XXS, CodedWeights<62, 32>, 4>;
  static constexpr ggml_type kType = GGML_TYPE_IQ3_XXS;

  template <class Writer>
  LLAMARUNNER_INLINE static void unpack(Block block, Writer out) {
    out.scale(widenHalves(block.scales) * 0.25F);
    LLAMARUNNER_UNROLL for (int at = 0; at < 16; ++at) out.indices(4 * at, block.word(at), Words{});
    LLAMARUNNER_UNROLL for (int part = 0; part < 8; ++part) {
      unpackSignsAndScale(block.word(16 + part), part, out);
    }
  }
};

// 8 words of indices, 8 of signs, 2 of the indices' top two bits, and 2 of group scales.
struct IQ2_S {
  using Tile = CodebookTile<IQ2_S, CodedWeights<62, 16>, 8>;
  static constexpr ggml_type kType = GGML_TYPE_IQ2_S;

  template <class Writer>
  LLAMARUNNER_INLINE static void unpack(Block block, Writer out) {
    out.scale(widenHalves(block.scales) * 0.125F);
    unpackScaleNibbles(block.word(18), 0, out);
    unpackScaleNibbles(block.word(19), 8, out);
    LLAMARUNNER_UNROLL for (int part = 0; part < 8; ++part) {
      const Words high = block.word(16 + (part / 4)) >> (part % 4 * 8);
      out.indices(4 * part, block.word(part), spreadFields<2>(high));
      out.signs(part, block.word(8 + part));
    }
  }
};

// 16 words whose halves are each a 9-bit index and seven signs, and 2 of group scales.
struct IQ2_XS {
  using Tile = CodebookTile<IQ2_XS, CodedWeights<62, 16>, 8>;
  static constexpr ggml_type kType = GGML_TYPE_IQ2_XS;

  template <class Writer>
  LLAMARUNNER_INLINE static void unpack(Block block, Writer out) {
    out.scale(widenHalves(block.scales) * 0.125F);
    unpackScaleNibbles(block.word(16), 0, out);
    unpackScaleNibbles(block.word(17), 8, out);
    LLAMARUNNER_UNROLL for (int part = 0; part < 8; ++part) {
      const Words first = block.word(2 * part);
      const Words second = block.word((2 * part) + 1);
      const Words low = pickBytes(first, 0x80800200) | pickBytes(second, 0x02008080);
      const Words high = pickBytes(first, 0x80800301) | pickBytes(second, 0x03018080);
      out.indices(4 * part, low, bitsOf(high, 0, 0x01));
      out.signs(part, withEighthSigns(bitsOf(high, 1, 0x7F)));
    }
  }
};

// Each part is a word of indices, and a word of signs and scale.
struct IQ2_XXS {
  using Tile = CodebookTile<IQ2_XXS, CodedWeights<62, 32>, 8>;
  static constexpr ggml_type kType = GGML_TYPE_IQ2_XXS;

  template <class Writer>
  LLAMARUNNER_INLINE static void unpack(Block block, Writer out) {
    out.scale(widenHalves(block.scales) * 0.125F);
    LLAMARUNNER_UNROLL for (int part = 0; part < 8; ++part) {
      out.indices(4 * part, block.word(2 * part), Words{});
      unpackSignsAndScale(block.word((2 * part) + 1), part, out);
    }
  }
};

// 8 words of indices. Then half a word for each part: its indices' top three bits, its 3-bit scale,
// and one sign for all its weights.
struct IQ1_S {
  using Tile = CodebookTile<IQ1_S, CodedWeights<15, 32>, 8>;
  static constexpr ggml_type kType = GGML_TYPE_IQ1_S;

  template <class Writer>
  LLAMARUNNER_INLINE static void unpack(Block block, Writer out) {
    out.scale(widenHalves(block.scales) * 0.125F);
    LLAMARUNNER_UNROLL for (int part = 0; part < 8; ++part) {
      const Words rest = block.word(8 + (part / 2)) >> (part % 2 * 16);
      out.indices(4 * part, block.word(part), spreadFields<3>(rest));
      out.groupScale(part, oddScales(bitsOf(rest, 12, 0x07)));
      out.signs(part, Words(Ints(rest << 16) >> 31));
    }
  }
};

// 8 words of indices, and 4 with a nibble for each index: its top three bits, and one sign for all
// its weights. Then 2 words whose halves are each four 3-bit group scales and a nibble of the
// scale.
struct IQ1_M {
  using Tile = CodebookTile<IQ1_M, CodedWeights<15, 16>, 8>;
  static constexpr ggml_type kType = GGML_TYPE_IQ1_M;

  template <class Writer>
  LLAMARUNNER_INLINE static void unpack(Block block, Writer out) {
    Words scale{};
    LLAMARUNNER_UNROLL for (int at = 0; at < 4; ++at) {
      const Words half = block.word(12 + (at / 2)) >> (at % 2 * 16);
      out.groupScales(4 * at, oddScales(spreadFields<3>(half)));
      scale |= (half & 0xF000) >> (12 - (4 * at));
    }
    Floats halves[2];
    splitHalves(scale, halves);
    out.scale(halves[0] * 0.125F);
    LLAMARUNNER_UNROLL for (int part = 0; part < 8; ++part) {
      const Words rest = spreadFields<4>(block.word(8 + (part / 2)) >> (part % 2 * 16));
      out.indices(4 * part, block.word(part), bitsOf(rest, 0, 0x07));
      out.signs(part, lookUp(repeatQuad(WordQuad{0, 0, ~0U, ~0U}), rest));
    }
  }
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
