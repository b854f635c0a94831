// Attends for many rows, as in reading a prompt, with a row in each lane. So no key is transposed
// and no sum crosses lanes. Its arrays hold a block of rows at a time, for each column or cell.
#pragma once

#include "kernels/segment.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

class ManyRows {
  static constexpr int kBlockVectors = 3;
  static constexpr int kBlockRows = kBlockVectors * kLanes;
  static_assert(kMostRunRows % kBlockRows == 0);

  // How many cells or columns one block multiplies at once.
  template <int Vectors>
  static constexpr int kHeight = Vectors == 1 || kRegisters > 16 ? 8 : 4;

 public:
  explicit ManyRows(Segment& segment)
      : segment_(segment),
        in_(segment.in),
        scratch_(segment.scratch),
        vectors_(divideUp(segment.rows, kLanes)) {}

  // `hasQueries` says that the last call was for the same run and head.
  void attend(int64_t kvHead, bool hasQueries, Partials out) {
    if (!hasQueries) transposeQueries(kvHead);
    std::fill_n(scratch_.sums, divideUp(vectors_, kBlockVectors) * kBlockRows * in_.valueSize,
                0.0F);
    for (int64_t at = 0; at < vectors_; ++at) {
      softmax_[at] = Softmax{};
      softmax_[at].largest = splat(kNoScore);
      for (int lane = 0; lane < kLanes; ++lane)
        slopes_[at][lane] = scratch_.slopes[segment_.headOf(kvHead, rowAt(at, lane))];
    }
    for (int64_t tile = segment_.tiles.first; tile < segment_.tiles.end; ++tile) {
      segment_.openTile(tile, {kvHead, kvHead + 1}, kWideningSteps);
      if (segment_.hasBias) transposeBias();
      scoreFrom<kBlockVectors>(0, segment_.widenKeys(kvHead));
      for (int64_t at = 0; at < vectors_; ++at) weigh(at);
      addValuesFrom<kBlockVectors>(0, segment_.widenValues(kvHead));
    }
    write(out);
  }

 private:
  struct Softmax {
    Floats largest;
    Floats shrink;  // what the last tile's scores did to all earlier weights
    Floats totals[4];
  };

  // A row's first entry in an array that has `size` for each.
  static float* entryOf(float* array, int64_t size, int64_t row) {
    return array + (row / kBlockRows * kBlockRows * size) + (row % kBlockRows);
  }

  // kLanes rows of `size` floats, from `scratch_.widened` into an array.
  LLAMARUNNER_INLINE void transposeInto(float* array, int64_t size, int64_t vector) const {
    float* out = entryOf(array, size, vector * kLanes);
    for (int64_t at = 0; at < size; at += 4) {
      Words columns[4];
      transposeWords(scratch_.widened + at, size * sizeof(float), columns);
      LLAMARUNNER_UNROLL for (int column = 0; column < 4; ++column) {
        store(columns[column], out + ((at + column) * kBlockRows));
      }
    }
  }

  // The lanes that pad the last vector repeat the last row.
  int64_t rowAt(int64_t vector, int64_t lane) const {
    return std::min((vector * kLanes) + lane, segment_.rows - 1);
  }

  void transposeQueries(int64_t kvHead) const {
    for (int64_t vector = 0; vector < vectors_; ++vector) {
      for (int64_t lane = 0; lane < kLanes; ++lane)
        segment_.scaleQuery(kvHead, rowAt(vector, lane), scratch_.widened + (lane * in_.keySize));
      transposeInto(scratch_.queries, in_.keySize, vector);
    }
  }

  void transposeBias() const {
    float bias[kTileCells];
    for (int64_t vector = 0, token = -1; vector < vectors_; ++vector) {
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        if (rowAt(vector, lane) >= (token + 1) * in_.group) segment_.widenBias(++token, bias);
        std::memcpy(scratch_.widened + (lane * kTileCells), bias, sizeof bias);
      }
      transposeInto(scratch_.bias, kTileCells, vector);
    }
  }

  template <int Vectors>
  LLAMARUNNER_INLINE void scoreFrom(int64_t vector, int64_t stride) const {
    for (; vector + Vectors <= vectors_; vector += Vectors) score<Vectors>(vector * kLanes, stride);
    if constexpr (Vectors > 1) scoreFrom<Vectors - 1>(vector, stride);
  }

  template <int Vectors>
  __attribute__((noinline)) void score(int64_t row, int64_t stride) const {
    constexpr int kCells = kHeight<Vectors>;
    const float* queries = entryOf(scratch_.queries, in_.keySize, row);
    float* scores = entryOf(scratch_.scores, kTileCells, row);
    for (int64_t first = 0; first < kTileCells; first += kCells) {
      Floats sums[kCells][Vectors];
      LLAMARUNNER_UNROLL for (int cell = 0; cell < kCells; ++cell) {
        LLAMARUNNER_UNROLL for (int at = 0; at < Vectors; ++at) sums[cell][at] = Floats{};
      }
      multiplyAdd(scratch_.widened + (first * stride), stride, 1, queries, kBlockRows, in_.keySize,
                  sums);
      LLAMARUNNER_UNROLL for (int cell = 0; cell < kCells; ++cell) {
        LLAMARUNNER_UNROLL for (int at = 0; at < Vectors; ++at) {
          store(sums[cell][at], scores + ((first + cell) * kBlockRows) + (at * kLanes));
        }
      }
    }
  }

  // Turns scores into weights, relative to the largest score that each row has met.
  void weigh(int64_t vector) {
    float* scores = entryOf(scratch_.scores, kTileCells, vector * kLanes);
    const float* bias = entryOf(scratch_.bias, kTileCells, vector * kLanes);
    Softmax now = softmax_[vector];
    Floats largest[] = {now.largest, now.largest};
    for (int64_t cell = 0; cell < kTileCells; cell += 2) {
      LLAMARUNNER_UNROLL for (int next = 0; next < 2; ++next) {
        const int64_t at = (cell + next) * kBlockRows;
        const Floats score =
            segment_.finishScores(load<Floats>(scores + at), bias + at, slopes_[vector]);
        store(score, scores + at);
        largest[next] = larger(largest[next], score);
      }
    }
    const Floats reference = larger(largest[0], largest[1]);
    now.shrink = exponential(now.largest - reference);
    now.largest = reference;
    LLAMARUNNER_UNROLL for (Floats& total : now.totals) {
      total *= now.shrink;
      pin(total);
    }
    for (int64_t cell = 0; cell < kTileCells; cell += 4) {
      LLAMARUNNER_UNROLL for (int next = 0; next < 4; ++next) {
        float* at = scores + ((cell + next) * kBlockRows);
        const Floats weight = exponential(load<Floats>(at) - reference);
        store(weight, at);
        now.totals[next] += weight;
      }
    }
    softmax_[vector] = now;
  }

  template <int Vectors>
  LLAMARUNNER_INLINE void addValuesFrom(int64_t vector, int64_t stride) const {
    for (; vector + Vectors <= vectors_; vector += Vectors) addValues<Vectors>(vector, stride);
    if constexpr (Vectors > 1) addValuesFrom<Vectors - 1>(vector, stride);
  }

  template <int Vectors>
  __attribute__((noinline)) void addValues(int64_t vector, int64_t stride) const {
    constexpr int kColumns = kHeight<Vectors>;
    const float* weights = entryOf(scratch_.scores, kTileCells, vector * kLanes);
    float* out = entryOf(scratch_.sums, in_.valueSize, vector * kLanes);
    for (int64_t first = 0; first < in_.valueSize;
         first += kColumns, out += kColumns * kBlockRows) {
      Floats sums[kColumns][Vectors];
      LLAMARUNNER_UNROLL for (int column = 0; column < kColumns; ++column) {
        LLAMARUNNER_UNROLL for (int at = 0; at < Vectors; ++at) {
          sums[column][at] = load<Floats>(out + (column * kBlockRows) + (at * kLanes)) *
                             softmax_[vector + at].shrink;
        }
      }
      multiplyAdd(scratch_.widened + first, 1, stride, weights, kBlockRows, kTileCells, sums);
      LLAMARUNNER_UNROLL for (int column = 0; column < kColumns; ++column) {
        LLAMARUNNER_UNROLL for (int at = 0; at < Vectors; ++at) {
          store(sums[column][at], out + (column * kBlockRows) + (at * kLanes));
        }
      }
    }
  }

  void write(Partials out) const {
    for (int64_t first = 0; first < segment_.rows; first += 4) {
      const int64_t count = std::min<int64_t>(4, segment_.rows - first);
      const float* sums = entryOf(scratch_.sums, in_.valueSize, first);
      for (int64_t at = 0; at < in_.valueSize; at += kLanes) {
        Words rows[4];
        transposeWords(sums + (at * kBlockRows), kBlockRows * sizeof(float), rows);
        for (int64_t row = 0; row < count; ++row) store(rows[row], out[first + row].sums() + at);
      }
    }
    for (int64_t row = 0; row < segment_.rows; ++row) {
      const Softmax& softmax = softmax_[row / kLanes];
      out[row].largest() = softmax.largest[row % kLanes];
      for (int at = 0; at < 4; ++at) out[row].totals()[at] = softmax.totals[at][row % kLanes];
    }
  }

  Segment& segment_;
  const Attention& in_;
  const AttentionScratch& scratch_;
  const int64_t vectors_;
  Softmax softmax_[kMostRunRows / kLanes];
  Floats slopes_[kMostRunRows / kLanes];
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
