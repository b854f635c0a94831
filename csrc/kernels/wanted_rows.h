#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace llamarunner {

// The outputs of a product that someone will read. Others may be left at minus infinity. An empty
// one stands for all.
struct WantedRows {
  static constexpr size_t kMostBest = 128;

  std::vector<int32_t> listed;
  // Also all outputs down to the one at this rank, and those within `reach` of the first. Only rows
  // that pass every filter have a rank.
  size_t best = 0;
  float reach = 0;
  std::vector<std::function<bool(int32_t row)>> filters;
};

}  // namespace llamarunner
