// The tile of the formats that store indices into a codebook. See codebooks.h and strip.h.
//
// A format only unpacks a block's scales, indices and signs. What follows is the same for several
// formats, and is not inlined, so that it is compiled once for them all.
#pragma once

#include "kernels/superblock_formats.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

// What the multiplying depends on: the largest magnitude, and the columns that share a scale.
template <int Largest, int GroupColumns>
struct CodedWeights : UnsignedWeights<2 * Largest, Largest>, Groups<GroupColumns> {};

template <class Weights, int EntryColumns>
class LookupTile : public SuperblockTile<Weights> {
  using Base = SuperblockTile<Weights>;
  using Way = Dot<Weights>;
  static constexpr int kPartColumns = Base::kColumns / kChunkParts;
  static constexpr int kPartEntries = kPartColumns / EntryColumns;

 public:
  using Inputs = typename Base::Inputs;
  static constexpr int kMostUndecoded = 2;

  explicit LookupTile(ggml_type type) : book_(codebookOf(type)) {}

  // Where a format writes one side of a block.
  struct Writer : Base::Writer {
    LookupTile& lookups;

    // The low and the high bytes of four indices.
    LLAMARUNNER_INLINE void indices(int first, Words low, Words high) const {
      auto& to = lookups.indices_[first / 4][this->side];
      store(zipLowBytes(low, high), to[0]);
      store(zipHighBytes(low, high), to[1]);
    }
    // A bit for each of a part's 32 weights.
    LLAMARUNNER_INLINE void signs(int part, Words bits) const {
      lookups.signs_[part][this->side] = bits;
    }
  };

 protected:
  __attribute__((noinline)) void lookUpAll(Lookahead& ahead) {
    const Words byCode = weightsByCode();
    const uint32_t* entries = book_.entries;
    LLAMARUNNER_KEEP_LOOP for (int64_t part = 0; part < kChunkParts; ++part) {
      ahead.advance();
      LLAMARUNNER_KEEP_LOOP for (int64_t side = 0; side < kSides; ++side) {
        LLAMARUNNER_UNROLL for (int eighth = 0; eighth < 4; ++eighth) {
          const Words codes = codesOf(entries, part, side, eighth);
          LLAMARUNNER_UNROLL for (int half = 0; half < 2; ++half) {
            this->setWord(side, (8 * part) + (2 * eighth) + half,
                          lookUp(byCode, nibblesOf(codes, half)));
          }
        }
      }
    }
  }

  // Adds the same numbers in the same order as the decoded tile does.
  template <int Tokens>
  __attribute__((noinline)) void multiplyUndecoded(const Inputs* const* inputs, StripFloats* sums,
                                                   Lookahead& ahead) const {
    const Words byCode = weightsByCode();
    const uint32_t* entries = book_.entries;
    typename Way::Scaled totals[Tokens][kSides];
    LLAMARUNNER_KEEP_LOOP for (int64_t side = 0; side < kSides; ++side) {
      typename Way::Scaled held[Tokens]{};
      LLAMARUNNER_KEEP_LOOP for (uint64_t part = 0; part < kChunkParts; ++part) {
        if (part % kSides == 0) ahead.advance();
        Ints dots[Tokens];
        LLAMARUNNER_UNROLL for (int eighth = 0; eighth < 4; ++eighth) {
          const Words codes = codesOf(entries, part, side, eighth);
          const Words weights[] = {lookUp(byCode, nibblesOf(codes, 0)),
                                   lookUp(byCode, nibblesOf(codes, 1))};
          const int column = 8 * eighth;
          const uint64_t run =
              (part * (kPartColumns / Base::kRunColumns)) + (column / Base::kRunColumns);
          const uint64_t group =
              (part * (kPartColumns / Weights::kGroupColumns)) + (column / Weights::kGroupColumns);
          LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
            const int8_t* values = &inputs[token]->values[(part * kPartColumns) + column];
            Ints& dot = dots[token];
            if (column % Base::kRunColumns == 0) dot = Ints(splatWord(&inputs[token]->starts[run]));
            dot = Way::add(dot, weights[0], splatWord(values));
            dot = Way::add(dot, weights[1], splatWord(values + 4));
            pin(dot);
            if ((column + 8) % Base::kRunColumns == 0)
              held[token] = Way::addScaled(held[token], dot, this->groupScale(group, side));
          }
        }
      }
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) totals[token][side] =
          held[token];
    }
    this->template addTotals<Tokens>(totals, inputs, sums);
  }

 private:
  LLAMARUNNER_INLINE Words weightsByCode() const {
    return Words(Bytes(repeatQuad(load<WordQuad>(book_.weights))) + Weights::kCentre);
  }

  LLAMARUNNER_INLINE Words entryOf(const uint32_t* entries, int64_t part, int64_t side,
                                   int at) const {
    const auto& indices = indices_[(part * (kPartEntries / 4)) + (at / 4)][side];
    uint32_t found[kLanes];
    LLAMARUNNER_UNROLL for (int row = 0; row < kLanes; ++row) {
      found[row] = entries[indices[row / 2 % 2][row / 4][row % 2][at % 4]];
    }
    return wordsOf(found);
  }

  // Of eight columns: four in the low nibbles, and four in the high ones.
  LLAMARUNNER_INLINE Words codesOf(const uint32_t* entries, int64_t part, int64_t side,
                                   int eighth) const {
    const Words codes = EntryColumns == 8
                            ? entryOf(entries, part, side, eighth)
                            : entryOf(entries, part, side, 2 * eighth) |
                                  (entryOf(entries, part, side, (2 * eighth) + 1) << 4);
    // Each nibble masks out its own sign, and adding 7 carries that to its top bit.
    const Words own = pickBytes(signs_[part][side], 0x01010101 * eighth) & 0x88442211;
    return codes | ((own + 0x77777777) & 0x88888888);
  }

  // Four for each row, in the order that zipping leaves the rows in.
  alignas(Words) uint16_t indices_[Base::kColumns / EntryColumns / 4][kSides][2][kLanes / 4][2][4];
  Words signs_[kChunkParts][kSides];
  const Codebook& book_;
};

template <class Weights, int Tokens>
__attribute__((noinline)) void multiplyDecoded(
    const SuperblockTile<Weights>& tile,
    const typename SuperblockTile<Weights>::Inputs* const* inputs, StripFloats* sums,
    Lookahead& ahead) {
  Lookahead held = ahead;
  tile.template multiply<Tokens, true>({}, inputs, sums, held);
  ahead = held;
}

template <class Format, class Weights, int EntryColumns>
class CodebookTile : public LookupTile<Weights, EntryColumns> {
  using Base = LookupTile<Weights, EntryColumns>;

 public:
  CodebookTile() : Base(Format::kType) {}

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
