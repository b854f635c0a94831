// Attends for a few rows, as in decoding, with cells or a head's columns in the lanes. It takes
// each tile for several KV heads, whose rows lie together in memory.
#pragma once

#include "kernels/segment.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

class FewRows {
 public:
  static constexpr int64_t kMostRows = std::max(6, kLanes * 3 / 4);

  // Each KV head's partials begin `headRows` after those of the one before.
  FewRows(Segment& segment, Partials out, int64_t headRows)
      : segment_(segment),
        in_(segment.in),
        scratch_(segment.scratch),
        rows_(segment.rows),
        out_(out),
        headRows_(headRows) {}

  void start(Range heads) {
    for (int64_t at = 0; at < heads.size(); ++at) {
      const Partials out = out_.from(at * headRows_);
      std::fill_n(out.floats, rows_ * out.stride, 0.0F);
      for (int64_t row = 0; row < rows_; ++row) out[row].largest() = kNoScore;
    }
    goOn(heads);
  }

  // Adds the tiles to what the partials hold.
  void goOn(Range heads) {
    for (int64_t index = 0; index < heads.size() * rows_; ++index) {
      segment_.scaleQuery(heads.first + (index / rows_), index % rows_,
                          scratch_.queries + (index * in_.keySize));
    }
    for (int64_t tile = segment_.tiles.first; tile < segment_.tiles.end; ++tile) {
      segment_.openTile(tile, heads, 2 * kWideningSteps * heads.size());
      for (int64_t token = 0; segment_.hasBias && token < segment_.tokens.size(); ++token)
        segment_.widenBias(token, scratch_.bias + (token * kTileCells));
      for (int64_t at = 0; at < heads.size(); ++at)
        attendTile(heads.first + at, scratch_.queries + (at * rows_ * in_.keySize),
                   out_.from(at * headRows_));
    }
  }

 private:
  void attendTile(int64_t kvHead, const float* queries, Partials out) {
    scoreFrom<4>(0, queries, segment_.widenKeys(kvHead));
    for (int64_t row = 0; row < rows_; ++row) weigh(kvHead, row, out[row]);
    addValuesFrom<4>(0, segment_.widenValues(kvHead), out);
  }

  template <int Rows>
  LLAMARUNNER_INLINE void scoreFrom(int64_t row, const float* queries, int64_t stride) {
    for (; row + Rows <= rows_; row += Rows)
      score<Rows>(queries + (row * in_.keySize), stride, scratch_.scores + (row * kTileCells));
    if constexpr (Rows > 1) scoreFrom<Rows - 1>(row, queries, stride);
  }

  template <int Rows>
  __attribute__((noinline)) void score(const float* queries, int64_t stride, float* scores) {
    const int64_t size = in_.keySize;
    const int64_t columnsEachStep = size * (kTileCells / kLanes / 2) / kWideningSteps;
    for (int64_t cell = 0; cell < kTileCells; cell += 2 * kLanes) {
      Floats sums[Rows][2];
      LLAMARUNNER_UNROLL for (int row = 0; row < Rows; ++row) sums[row][0] = sums[row][1] =
          Floats{};
      for (int64_t at = 0, due = 0; at < size; at += 4) {
        if (at >= due) {
          segment_.keysAhead.advance();
          due += columnsEachStep;
        }
        const float* keys = scratch_.widened + (cell * stride) + at;
        Words columns[2][4];
        transposeWords(keys, stride * sizeof(float), columns[0]);
        transposeWords(keys + (kLanes * stride), stride * sizeof(float), columns[1]);
        LLAMARUNNER_UNROLL for (int column = 0; column < 4; ++column) {
          LLAMARUNNER_UNROLL for (int row = 0; row < Rows; ++row) {
            Floats query = splat(queries[(row * size) + at + column]);
            pin(query);
            sums[row][0] = fma(Floats(columns[0][column]), query, sums[row][0]);
            sums[row][1] = fma(Floats(columns[1][column]), query, sums[row][1]);
          }
        }
      }
      LLAMARUNNER_UNROLL for (int row = 0; row < Rows; ++row) {
        store(sums[row][0], scores + (row * kTileCells) + cell);
        store(sums[row][1], scores + (row * kTileCells) + cell + kLanes);
      }
    }
  }

  // Turns a row's scores into weights, relative to the largest score that it has met.
  LLAMARUNNER_INLINE void weigh(int64_t kvHead, int64_t row, Partial out) const {
    constexpr int kVectors = kTileCells / kLanes;
    float* weights = scratch_.scores + (row * kTileCells);
    const float* bias = segment_.hasBias ? scratch_.bias + (row / in_.group * kTileCells) : weights;
    const Floats slope =
        splat(segment_.hasBias ? scratch_.slopes[segment_.headOf(kvHead, row)] : 1);
    Floats scores[kVectors];
    Floats each = splat(out.largest());
    LLAMARUNNER_UNROLL for (int at = 0; at < kVectors; ++at) {
      scores[at] =
          segment_.finishScores(load<Floats>(weights + (at * kLanes)), bias + (at * kLanes), slope);
      each = larger(each, scores[at]);
    }
    if (const float largest = largestLane(each); largest > out.largest()) {
      const Floats shrink = exponential(splat(out.largest() - largest));
      for (float* at = out.sums(); at < out.sums() + in_.valueSize; at += kLanes)
        store(load<Floats>(at) * shrink, at);
      auto totals = load<FloatQuad>(out.totals()) * shrink[0];
      pin(totals);
      store(totals, out.totals());
      out.largest() = largest;
    }
    auto totals = load<FloatQuad>(out.totals());
    const Floats reference = splat(out.largest());
    LLAMARUNNER_UNROLL for (int at = 0; at < kVectors; ++at) {
      const Floats weight = exponential(scores[at] - reference);
      store(weight, weights + (at * kLanes));
      LLAMARUNNER_UNROLL for (int quad = 0; quad < kLanes / 4; ++quad) totals +=
          quadOf<FloatQuad>(weight, quad);
    }
    store(totals, out.totals());
  }

  template <int Rows>
  LLAMARUNNER_INLINE void addValuesFrom(int64_t row, int64_t stride, Partials out) {
    for (; row + Rows <= rows_; row += Rows)
      addValues<Rows>(scratch_.scores + (row * kTileCells), stride, out.from(row));
    if constexpr (Rows > 1) addValuesFrom<Rows - 1>(row, stride, out);
  }

  template <int Rows>
  __attribute__((noinline)) void addValues(const float* weights, int64_t stride, Partials out) {
    constexpr int kVectors = std::min<int>(kHeadBlock / kLanes, 5 * Rows < kRegisters ? 4 : 2);
    constexpr int kParts = 4;
    constexpr int64_t kPartCells = kTileCells / kParts;
    for (int64_t first = 0; first < in_.valueSize; first += kVectors * kLanes) {
      Floats sums[Rows][kVectors];
      LLAMARUNNER_UNROLL for (int row = 0; row < Rows; ++row) {
        LLAMARUNNER_UNROLL for (int at = 0; at < kVectors; ++at) {
          sums[row][at] = load<Floats>(out[row].sums() + first + (at * kLanes));
        }
      }
      for (int64_t cell = 0; cell < kTileCells; cell += kPartCells) {
        segment_.valuesAhead.advance();
        multiplyAdd(weights + cell, kTileCells, 1, scratch_.widened + (cell * stride) + first,
                    stride, kPartCells, sums);
      }
      LLAMARUNNER_UNROLL for (int row = 0; row < Rows; ++row) {
        LLAMARUNNER_UNROLL for (int at = 0; at < kVectors; ++at) {
          store(sums[row][at], out[row].sums() + first + (at * kLanes));
        }
      }
    }
  }

  Segment& segment_;
  const Attention& in_;
  const AttentionScratch& scratch_;
  const int64_t rows_;
  const Partials out_;
  const int64_t headRows_;
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
