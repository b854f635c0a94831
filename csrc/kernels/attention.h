// The operands of a GGML_OP_FLASH_ATTN_EXT, and how its work is divided.
//
// A *run* is consecutive tokens that are computed together, and a *row* is one of them with one
// query head. All the rows of one KV head read each key and value together. A run has a *part* for
// each of its sequences, and has several only if they share a prefix, which it then reads once.
//
// A row goes through its tiles in order (see cell_order.h), and starts afresh at each *segment* of
// them, so that threads can take segments separately. A tile that a row does not see leaves its
// sums exactly as they were, so it does not matter which other rows are in its run.
#pragma once

#include <span>

#include "kernels/cell_order.h"

namespace llamarunner {

inline constexpr int64_t kSegmentTiles = 16;
inline constexpr int64_t kSegmentCells = kSegmentTiles * kTileCells;
inline constexpr int64_t kMostRunRows = 96;
inline constexpr int64_t kMostRunParts = 16;
// Up to this many tokens, workers share the segments of a run.
inline constexpr int64_t kMostSplitTokens = 8;
// Each head is padded with zeros to a whole number of these.
inline constexpr int64_t kHeadBlock = 32;
inline constexpr uint16_t kMasked = 0xFC00;  // minus infinity

struct Run {
  Range tokens;
  std::span<const Stretch> stretches;  // one for each part
  int64_t sharedEnd;                   // the tiles before this one are the same in every part
};

struct Attention {
  const ggml_tensor& out;
  const CellOrder* order = nullptr;  // needed only to compute
  const ggml_tensor& queries = *out.src[0];
  const ggml_tensor& keys = *out.src[1];
  const ggml_tensor& values = *out.src[2];
  const ggml_tensor* mask = out.src[3];  // without one, every token sees every cell
  const ggml_tensor* sinks = out.src[4];
  const ggml_tensor* cells = out.src[5];  // for each column of the mask, its cell in the cache
  int64_t keySize = GGML_PAD(keys.ne[0], kHeadBlock);
  int64_t valueSize = GGML_PAD(values.ne[0], kHeadBlock);
  // A KV head that has more query heads than a run has rows counts as this many.
  int64_t copies = copiesFor(queries.ne[2] / keys.ne[2]);
  int64_t kvHeads = keys.ne[2] * copies;
  int64_t group = queries.ne[2] / kvHeads;
  // The step's tokens lie in slices of equal length, each with a mask of its own.
  int64_t sliceTokens = queries.ne[1];
  int64_t tokens = sliceTokens * queries.ne[3];
  int64_t width = cells ? cells->ne[0] : keys.ne[1];

  bool isSupported() const;
  float scale() const;
  float softCap() const;              // 0 for none
  float slopeOf(int64_t head) const;  // what the mask is multiplied by: 1 without ALiBi
  bool isSplit() const { return tokens <= kMostSplitTokens && width > kSegmentCells; }
  size_t scratchBytes(int workers) const;

  const uint16_t* maskRow(int64_t token) const {
    if (!mask) return nullptr;
    return rowOf<uint16_t>(*mask, token % sliceTokens, 0, token / sliceTokens % mask->ne[3]);
  }
  Run runAt(int64_t firstToken, int workers) const;

  static int64_t copiesFor(int64_t queryHeads);
};

// A row's softmax over some of its cells, in one array of floats.
struct Partial {
  static constexpr int64_t kHeader = 16;
  float* floats;

  float& largest() const { return floats[0]; }  // of the scores
  float* totals() const { return floats + 4; }  // of e^(score - largest), over every fourth cell
  float* sums() const { return floats + kHeader; }  // of the values, weighted by the same
};

// The partials of a run, by KV head and then by row.
struct Partials {
  float* floats;
  int64_t stride;

  Partial operator[](int64_t index) const { return {floats + (index * stride)}; }
  Partials from(int64_t index) const { return {floats + (index * stride), stride}; }
};

// A run's tokens of one sequence, and what the mask lets them see.
struct Part {
  const Stretch* stretch;
  Range tokens;
  Range seenTiles;
  bool* biased;  // for each of the stretch's tiles: whether some token's mask is not all zero

  bool isBiased(int64_t tile) const { return biased[tile - stretch->tiles.first]; }
};

struct AttentionScratch {
  AttentionScratch(const Attention& attention, int workers, Arena& arena);

  // Reads the mask. The parts last until the next call.
  std::span<const Part> findParts(const Attention& attention, const Run& run) const;

  // Room between widened rows, so that they do not fall in the same set of the cache.
  static constexpr int64_t kPadding = 16;

  Part* parts;
  bool* biasedTiles;
  uint16_t* seenColumns;
  uint16_t* biasedColumns;
  float* slopes;   // by query head
  float* widened;  // a tile's keys or values
  float* queries;
  float* scores;
  float* bias;
  float* sums;
  Partials merged;
  Partials latest;
};

// When the attention is split: for each run, the partials of each segment.
Partials takeSplitPartials(const Attention& attention, Arena& arena);

}  // namespace llamarunner
