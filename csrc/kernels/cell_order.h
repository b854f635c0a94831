// The order in which attention adds up the cells of the KV cache.
//
// A sum of floats depends on its order, and the cache puts a token in whichever cell is free. So
// each sequence's cells are sorted by position, and cut into *tiles* at fixed positions. A token's
// result then depends neither on where its cells lie nor on what shares its step.
#pragma once

#include <array>
#include <vector>

#include "kernels/worker.h"

namespace llamarunner {

inline constexpr int64_t kTileCells = 32;

struct PlacedCell {
  std::array<int32_t, 3> position;  // in the text, then down and across a picture
  int32_t column;                   // in the mask
  int32_t cell;
};

// Consecutive tokens of a step that are of one sequence, and that sequence's cells.
struct Stretch {
  Range tokens;
  Range tiles;          // counted from the start of the sequence
  int64_t sharedTiles;  // how many of its first tiles have the same cells as the stretch before
  // Both hold whole tiles. Padding has the column -1, and repeats the nearest cell.
  std::vector<int32_t> columns;
  std::vector<int32_t> cells;

  const int32_t* columnsOf(int64_t tile) const { return columns.data() + offsetOf(tile); }
  const int32_t* cellsOf(int64_t tile) const { return cells.data() + offsetOf(tile); }
  int64_t offsetOf(int64_t tile) const { return (tile - tiles.first) * kTileCells; }
};

struct CellOrder {
  std::vector<Stretch> stretches;

  // Adds the step's next tokens. `cells` may come in any order, and must include all that they see.
  void add(int64_t tokens, std::vector<PlacedCell>& cells);
  // Likewise, for tokens that have the cells of a stretch of another order.
  void add(int64_t tokens, Stretch stretch);
  const Stretch& stretchOf(int64_t token) const;
};

}  // namespace llamarunner
