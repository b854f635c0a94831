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

class Segment {
 public:
  Segment(const Attention& attention, const AttentionScratch& scratch, const Run& run,
          int64_t index)
      : in(attention),
        scratch(scratch),
        run(run),
        rows(run.tokens * attention.group),
        cells{index * kSegmentCells, std::min((index + 1) * kSegmentCells, scratch.seen.count)},
        stream_(run.slice / (attention.slices / attention.keys.ne[3])),
        softCap_(attention.softCap()),
        widenKeys_(tileWidener(attention.keys.type)),
        widenValues_(tileWidener(attention.values.type)) {}

  const float* queryOf(int64_t kvHead, int64_t row) const {
    return rowOf<float>(in.queries, run.firstToken + (row / in.group),
                        (kvHead * in.group) + (row % in.group), run.slice);
  }
  float queryScale() const { return softCap_ == 0 ? in.scale() : in.scale() / softCap_; }

  // Moves to the tile at `first`. Prefetching the next tile's keys for `heads` is spread over
  // `steps` calls of `advance`, and likewise its values.
  void openTile(int64_t first, Range heads, int64_t steps) {
    const SeenCells& seen = scratch.seen;
    first_ = first;
    count_ = std::min(kTileCells, cells.end - first);
    uint16_t isBiased = count_ < kTileCells;
    for (int64_t at = 0; at < kTileCells; ++at) {
      // A short tile is padded with its last cell, which the bias hides.
      const int64_t index = first + std::min(at, count_ - 1);
      tileCells_[at] = seen.cells[index];
      isBiased |= seen.isBiased[seen.columns[index]];
    }
    hasBias = isBiased != 0;
    const int64_t next = first + count_;
    const int64_t coming = std::min(kTileCells, seen.count - next);
    keysAhead = {in.keys, stream_, heads, seen.cells + next, coming, steps};
    valuesAhead = {in.values, stream_, heads, seen.cells + next, coming, steps};
  }

  // What the mask adds to a token's scores in this tile.
  void widenBias(int64_t token, float* out) const {
    const uint16_t* mask = in.maskRow(run.slice, run.firstToken + token);
    uint16_t halves[kTileCells];
    for (int64_t at = 0; at < count_; ++at) halves[at] = mask[scratch.seen.columns[first_ + at]];
    std::fill(halves + count_, halves + kTileCells, kMasked);
    for (int64_t at = 0; at < kTileCells; at += kLanes) store(widenHalves(halves + at), out + at);
  }

  // Each fills `scratch.widened`, and returns the distance between its rows.
  int64_t widenKeys(int64_t kvHead) { return widen(widenKeys_, in.keys, kvHead, keysAhead); }
  int64_t widenValues(int64_t kvHead) {
    return widen(widenValues_, in.values, kvHead, valuesAhead);
  }

  LLAMARUNNER_INLINE Floats finishScores(Floats products, const float* bias) const {
    if (softCap_ != 0) {
      products = hyperbolicTangent(products) * softCap_;
      pin(products);
    }
    return hasBias ? products + load<Floats>(bias) : products;
  }

  const Attention& in;
  const AttentionScratch& scratch;
  const Run run;
  const int64_t rows;
  const Range cells;  // among those seen
  bool hasBias = false;
  CacheLookahead keysAhead;
  CacheLookahead valuesAhead;

 private:
  int64_t widen(WidenTile widenTile, const ggml_tensor& cache, int64_t kvHead,
                CacheLookahead& ahead) const {
    widenTile(cache, rowOf<uint8_t>(cache, 0, kvHead, stream_), tileCells_, scratch.widened, ahead);
    return cache.ne[0] + AttentionScratch::kPadding;
  }

  int64_t stream_;
  float softCap_;
  WidenTile widenKeys_;
  WidenTile widenValues_;
  int64_t first_ = 0;
  int64_t count_ = 0;
  int32_t tileCells_[kTileCells];
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
