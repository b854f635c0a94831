// What FewRows and ManyRows share. See attention.h.
//
// Both do the same arithmetic in the same order, so a row's result does not depend on which is
// used.
#pragma once

#include "kernels/cache_rows.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

// The largest score of a row that has seen nothing. Finite, so that subtracting it makes no NaN.
inline constexpr float kNoScore = -1e30F;

// sums[i][j] += a[i * aStride + k * aStep] * b[k * bStep + j * kLanes], for each k below `depth`.
template <int Rows, int Vectors>
LLAMARUNNER_INLINE void multiplyAdd(const float* a, int64_t aStride, int64_t aStep, const float* b,
                                    int64_t bStep, int64_t depth, Floats (&sums)[Rows][Vectors]) {
  constexpr int kHeld = std::min(Rows, Vectors);
  _Pragma("GCC unroll 2") for (int64_t at = 0; at < depth; ++at, a += aStep, b += bStep) {
    // The shorter side stays in registers while the longer one passes.
    Floats held[kHeld];
    LLAMARUNNER_UNROLL for (int i = 0; i < kHeld; ++i) {
      held[i] = kHeld == Vectors ? load<Floats>(b + (i * kLanes)) : splat(a[i * aStride]);
      pin(held[i]);
    }
    LLAMARUNNER_UNROLL for (int j = 0; j < Rows + Vectors - kHeld; ++j) {
      Floats passing = kHeld == Vectors ? splat(a[j * aStride]) : load<Floats>(b + (j * kLanes));
      pin(passing);
      LLAMARUNNER_UNROLL for (int i = 0; i < kHeld; ++i) {
        Floats& sum = kHeld == Vectors ? sums[j][i] : sums[i][j];
        sum = fma(held[i], passing, sum);
      }
    }
  }
}

LLAMARUNNER_INLINE void scaleInto(float* out, const float* values, int64_t count, float scale) {
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) store(load<Floats>(values + at) * scale, out + at);
  for (; at < count; ++at) out[at] = values[at] * scale;
}

// Some tiles of one segment, and the parts of a run that all have the same cells in them.
class Segment {
 public:
  Segment(const Attention& attention, const AttentionScratch& scratch, std::span<const Part> parts,
          Range tiles)
      : in(attention),
        scratch(scratch),
        tokens{parts.front().tokens.first, parts.back().tokens.end},
        rows(tokens.size() * attention.group),
        tiles(tiles),
        parts_(parts),
        stream_(tokens.first / (attention.tokens / attention.keys.ne[3])),
        softCap_(attention.softCap()),
        queryScale_(softCap_ == 0 ? attention.scale() : attention.scale() / softCap_),
        widenKeys_(tileWidener(attention.keys.type)),
        widenValues_(tileWidener(attention.values.type)) {}

  int64_t headOf(int64_t kvHead, int64_t row) const {
    return (kvHead * in.group) + (row % in.group);
  }

  void scaleQuery(int64_t kvHead, int64_t row, float* out) const {
    const int64_t token = tokens.first + (row / in.group);
    const auto* query = rowOf<const float>(in.queries, token % in.sliceTokens, headOf(kvHead, row),
                                           token / in.sliceTokens);
    scaleInto(out, query, in.keys.ne[0], queryScale_);
    std::fill(out + in.keys.ne[0], out + in.keySize, 0.0F);
  }

  // Prefetching the next tile's keys for `heads` is spread over `steps` calls of `advance`, and
  // likewise its values.
  void openTile(int64_t tile, Range heads, int64_t steps) {
    tile_ = tile;
    cells_ = parts_[0].stretch->cellsOf(tile);
    hasBias = false;
    for (const Part& part : parts_) hasBias |= part.isBiased(tile);
    const int64_t coming = tile + 1 < parts_[0].seenTiles.end ? kTileCells : 0;
    const Range stored{heads.first / in.copies, divideUp(heads.end, in.copies)};
    keysAhead = {in.keys, stream_, stored, cells_ + kTileCells, coming, steps};
    valuesAhead = {in.values, stream_, stored, cells_ + kTileCells, coming, steps};
  }

  // What the mask adds to the scores of the segment's token at `index`, in this tile.
  void widenBias(int64_t index, float* out) const {
    const int64_t token = tokens.first + index;
    const Part* part = parts_.data();
    while (part->tokens.end <= token) ++part;
    const uint16_t* mask = in.maskRow(token);
    const int32_t* columns = part->stretch->columnsOf(tile_);
    uint16_t halves[kTileCells];
    for (int64_t at = 0; at < kTileCells; ++at) {
      const uint16_t bias = mask && columns[at] >= 0 ? mask[columns[at]] : 0;
      halves[at] = columns[at] < 0 ? kMasked : bias;
    }
    for (int64_t at = 0; at < kTileCells; at += kLanes) store(widenHalves(halves + at), out + at);
  }

  // Each fills `scratch.widened`, and returns the distance between its rows.
  int64_t widenKeys(int64_t kvHead) { return widen(widenKeys_, in.keys, kvHead, keysAhead); }
  int64_t widenValues(int64_t kvHead) {
    return widen(widenValues_, in.values, kvHead, valuesAhead);
  }

  LLAMARUNNER_INLINE Floats finishScores(Floats products, const float* bias, Floats slope) const {
    if (softCap_ != 0) {
      products = hyperbolicTangent(products) * softCap_;
      pin(products);
    }
    return hasBias ? fma(load<Floats>(bias), slope, products) : products;
  }

  const Attention& in;
  const AttentionScratch& scratch;
  const Range tokens;
  const int64_t rows;
  const Range tiles;
  bool hasBias = false;
  CacheLookahead keysAhead;
  CacheLookahead valuesAhead;

 private:
  int64_t widen(WidenTile widenTile, const ggml_tensor& cache, int64_t kvHead,
                CacheLookahead& ahead) const {
    const auto* head = rowOf<uint8_t>(cache, 0, kvHead / in.copies, stream_);
    widenTile(cache, head, cells_, scratch.widened, ahead);
    return GGML_PAD(cache.ne[0], kHeadBlock) + AttentionScratch::kPadding;
  }

  std::span<const Part> parts_;
  int64_t stream_;
  float softCap_;
  float queryScale_;
  WidenTile widenKeys_;
  WidenTile widenValues_;
  int64_t tile_ = 0;
  const int32_t* cells_ = nullptr;
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
