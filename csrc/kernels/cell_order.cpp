#include "kernels/cell_order.h"

#include <algorithm>

namespace llamarunner {

void CellOrder::add(int64_t tokens, std::vector<PlacedCell>& cells) {
  if (!std::ranges::is_sorted(cells, {}, &PlacedCell::position))
    std::ranges::stable_sort(cells, {}, &PlacedCell::position);
  // A sliding window has dropped the first cells. The rest are counted, because the cells of a
  // picture may share a position.
  const int64_t first = cells.empty() ? 0 : cells[0].position[0];
  Stretch added{.tiles = {first / kTileCells, divideUp(first + std::ssize(cells), kTileCells)}};
  added.columns.resize(added.tiles.size() * kTileCells);
  added.cells.resize(added.columns.size());
  for (int64_t at = 0; at < std::ssize(added.cells); ++at) {
    const int64_t index = at - (first % kTileCells);
    const int64_t nearest = std::clamp<int64_t>(index, 0, std::ssize(cells) - 1);
    added.columns[at] = index == nearest ? cells[index].column : -1;
    added.cells[at] = cells[nearest].cell;
  }
  add(tokens, std::move(added));
}

void CellOrder::add(int64_t tokens, Stretch stretch) {
  const int64_t first = stretches.empty() ? 0 : stretches.back().tokens.end;
  stretch.tokens = {first, first + tokens};
  stretch.sharedTiles = 0;
  if (!stretches.empty() && stretches.back().tiles.first == stretch.tiles.first) {
    const auto firstOwn = std::ranges::mismatch(stretch.cells, stretches.back().cells).in1;
    stretch.sharedTiles = (firstOwn - stretch.cells.begin()) / kTileCells;
  }
  stretches.push_back(std::move(stretch));
}

const Stretch& CellOrder::stretchOf(int64_t token) const {
  return *std::ranges::upper_bound(stretches, token, {},
                                   [](const Stretch& each) { return each.tokens.end; });
}

}  // namespace llamarunner
