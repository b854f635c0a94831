// The tile of the formats that store indices into a codebook. See codebooks.h and strip.h.
//
// A format only unpacks a block's scales, indices and signs. What follows is the same for several
// formats, and is not inlined, so that it is compiled once for them all.
#pragma once

#include "kernels/superblock_formats.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

// All that multiplying depends on: a bound on the weights' magnitude, and the columns that share a
// scale. Formats that give the same bound share more code.
template <int Largest, int GroupColumns>
struct CodedWeights : UnsignedWeights<2 * Largest, Largest>, Groups<GroupColumns> {};

// Four 16-bit indices for each row of a side, with the rows in the order that zipping leaves.
class alignas(Words) Indices {
 public:
  LLAMARUNNER_INLINE void set(Words lowBytes, Words highBytes) {
    store(zipLowBytes(lowBytes, highBytes), pairs_[0]);
    store(zipHighBytes(lowBytes, highBytes), pairs_[1]);
  }
  LLAMARUNNER_INLINE uint32_t pair(int row, int at) const {
    return pairs_[row / 2 % 2][row / 4][row % 2][at];
  }

 private:
  uint32_t pairs_[2][kLanes / 4][2][2];
};

// A codebook, and the constants that using it takes.
class Decoder {
 public:
  LLAMARUNNER_INLINE Decoder(const Codebook& book, uint8_t centre)
      : entries_(book.entries),
        byCode_(Words(Bytes(repeatQuad(load<WordQuad>(book.weights))) + centre)) {
    // Otherwise GCC builds these anew in each turn of a loop.
    pin(ownBits_);
    pin(sevens_);
    pin(lowNibbles_);
  }

  // The entries for one pair of each row's indices. Loads set the pace, so a pair is loaded as one.
  // On Zen 3 a gather instruction is slower, and so is what the compiler does without the pin.
  LLAMARUNNER_INLINE void findEntries(const Indices& indices, int pair, Words* out) const {
    WordQuad quads[2][kLanes / 4];
    LLAMARUNNER_UNROLL for (int row = 0; row < kLanes; ++row) {
      const uint32_t both = indices.pair(row, pair);
      LLAMARUNNER_UNROLL for (int at = 0; at < 2; ++at) {
        const uint32_t entry = entries_[at == 0 ? both & 0xFFFF : both >> 16];
        WordQuad quad = row % 4 == 0 ? WordQuad{} : quads[at][row / 4];
        quad[row % 4] = entry;
        pin(quad);
        quads[at][row / 4] = quad;
      }
    }
    LLAMARUNNER_UNROLL for (int at = 0; at < 2; ++at) {
      out[at] = gatherQuads(reinterpret_cast<const std::byte*>(quads[at]), sizeof(WordQuad));
    }
  }

  // Two words of weights from eight codes without signs. Every byte of `signs` has all eight signs.
  LLAMARUNNER_INLINE void findWeights(Words codes, Words signs, Words* out) const {
    // Each nibble masks out its own sign, and adding 7 carries that to its top bit.
    codes |= ((signs & ownBits_) + sevens_) & ~sevens_;
    out[0] = lookUp(byCode_, codes & lowNibbles_);
    out[1] = lookUp(byCode_, (codes >> 4) & lowNibbles_);
  }

 private:
  const uint32_t* entries_;
  Words byCode_;
  Words ownBits_ = Words{} + 0x88442211;
  Words sevens_ = Words{} + 0x77777777;
  Words lowNibbles_ = Words{} + 0x0F0F0F0F;
};

// A block's unpacked indices and signs, from which the weights are looked up. A *part* is 32
// columns.
template <class Weights, int EntryColumns>
class LookupTile : public SuperblockTile<Weights> {
  using Base = SuperblockTile<Weights>;
  using Way = Dot<Weights>;
  using Scaled = typename Way::Scaled;

 public:
  using Inputs = typename Base::Inputs;
  static constexpr int kMostUndecoded = 2;

  explicit LookupTile(ggml_type type) : book_(codebookOf(type)) {}

  // Where a format writes one side of a block.
  struct Writer : Base::Writer {
    LookupTile& lookups;

    // The low and the high bytes of four indices.
    LLAMARUNNER_INLINE void indices(int first, Words low, Words high) const {
      lookups.indices_[first / 4][this->side].set(low, high);
    }
    // A bit for each of a part's 32 weights.
    LLAMARUNNER_INLINE void signs(int part, Words bits) const {
      lookups.signs_[part][this->side] = bits;
    }
  };

 protected:
  __attribute__((noinline)) void lookUpAll(Lookahead& ahead) {
    const Decoder decoder(book_, Weights::kCentre);
    LLAMARUNNER_KEEP_LOOP for (int64_t part = 0; part < kChunkParts; ++part) {
      ahead.advance();
      LLAMARUNNER_KEEP_LOOP for (int64_t side = 0; side < kSides; ++side) {
        LLAMARUNNER_UNROLL for (int half = 0; half < 2; ++half) {
          Words weights[4];
          decode(decoder, part, side, half, weights);
          LLAMARUNNER_UNROLL for (int at = 0; at < 4; ++at) {
            this->setWord(side, (8 * part) + (4 * half) + at, weights[at]);
          }
        }
      }
    }
  }

  // Adds the same numbers in the same order as the decoded tile does.
  template <int Tokens>
  __attribute__((noinline)) void multiplyUndecoded(const Inputs* const* inputs, StripFloats* sums,
                                                   Lookahead& ahead) const {
    const Decoder decoder(book_, Weights::kCentre);
    Scaled totals[Tokens][kSides];
    LLAMARUNNER_KEEP_LOOP for (int64_t side = 0; side < kSides; ++side) {
      Scaled held[Tokens]{};
      LLAMARUNNER_KEEP_LOOP for (uint64_t part = 0; part < kChunkParts; ++part) {
        if (part % kSides == 0) ahead.advance();
        addPart<Tokens>(decoder, inputs, part, side, held);
      }
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
        totals[token][side] = held[token];
      }
    }
    this->template addTotals<Tokens>(totals, inputs, sums);
  }

 private:
  template <int Tokens>
  LLAMARUNNER_INLINE void addPart(const Decoder& decoder, const Inputs* const* inputs,
                                  uint64_t part, int64_t side, Scaled* totals) const {
    constexpr int kRunWords = Base::kRunColumns / 4;
    constexpr int kGroupWords = Weights::kGroupColumns / 4;
    Words weights[4];
    Ints dots[Tokens];
    LLAMARUNNER_UNROLL for (int word = 0; word < 8; ++word) {
      if (word % 4 == 0) decode(decoder, part, side, word / 4, weights);
      const uint64_t run = (part * (8 / kRunWords)) + (word / kRunWords);
      const uint64_t group = (part * (8 / kGroupWords)) + (word / kGroupWords);
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
        Ints& dot = dots[token];
        if (word % kRunWords == 0) dot = Ints(splatWord(&inputs[token]->starts[run]));
        dot = Way::add(dot, weights[word % 4],
                       splatWord(&inputs[token]->values[(32 * part) + (4 * word)]));
        pin(dot);
        if ((word + 1) % kRunWords == 0)
          totals[token] = Way::addScaled(totals[token], dot, this->groupScale(group, side));
      }
    }
  }

  // The four words of half a part.
  LLAMARUNNER_INLINE void decode(const Decoder& decoder, uint64_t part, int64_t side, int half,
                                 Words* out) const {
    Words codes[2];
    if constexpr (EntryColumns == 8) {
      decoder.findEntries(indices_[part][side], half, codes);
    } else {
      LLAMARUNNER_UNROLL for (int at = 0; at < 2; ++at) {
        Words entries[2];
        decoder.findEntries(indices_[(2 * part) + half][side], at, entries);
        codes[at] = entries[0] | (entries[1] << 4);
      }
    }
    LLAMARUNNER_UNROLL for (int at = 0; at < 2; ++at) {
      const Words signs = pickBytes(signs_[part][side], 0x01010101 * ((2 * half) + at));
      decoder.findWeights(codes[at], signs, out + (2 * at));
    }
  }

  Indices indices_[Base::kColumns / EntryColumns / 4][kSides];
  Words signs_[kChunkParts][kSides];
  const Codebook& book_;
};

template <class Weights, int Tokens>
__attribute__((noinline)) void multiplyDecoded(
    const SuperblockTile<Weights>& tile,
    const typename SuperblockTile<Weights>::Inputs* const* inputs, StripFloats* sums,
    Lookahead& ahead) {
  Lookahead held = ahead;  // in registers
  tile.template multiply<Tokens, true>({}, inputs, sums, held);
  ahead = held;
}

template <class Format, class Weights, int EntryColumns>
class CodebookTile : public LookupTile<Weights, EntryColumns> {
  using Base = LookupTile<Weights, EntryColumns>;

 public:
  CodebookTile() : Base(Format::kType) {}

  // Indices and signs share words with the scales, and are needed with or without a decoded tile.
  LLAMARUNNER_INLINE void decodeScales(const Chunk<Format>& chunk) { unpack(chunk); }

  LLAMARUNNER_INLINE void decodeWeights(const Chunk<Format>& /*chunk*/, Lookahead& ahead) {
    this->lookUpAll(ahead);
  }

  template <int Tokens, bool IsDecoded>
  LLAMARUNNER_INLINE void multiply(const Chunk<Format>& /*chunk*/,
                                   const typename Base::Inputs* const* inputs, StripFloats* sums,
                                   Lookahead& ahead) const {
    if constexpr (IsDecoded) {
      multiplyDecoded<Weights, Tokens>(*this, inputs, sums, ahead);
    } else {
      this->template multiplyUndecoded<Tokens>(inputs, sums, ahead);
    }
  }

 private:
  __attribute__((noinline)) void unpack(const Chunk<Format>& chunk) {
    LLAMARUNNER_KEEP_LOOP for (int side = 0; side < kSides; ++side) {
      Format::unpack(chunk.block(0, side), typename Base::Writer{{*this, side}, *this});
    }
  }
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
