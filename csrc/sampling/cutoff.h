// Finds where a ranking would be cut, without sorting what is ranked.
#pragma once

#include <span>

namespace llamarunner {

// The last entry before a cut. Entries rank by falling key, and then by index.
struct Cutoff {
  float key;
  size_t index;

  bool keeps(float otherKey, size_t otherIndex) const {
    return otherKey > key || (otherKey == key && otherIndex <= index);
  }
};

// Keeps the fewest entries that number `fewest` and whose weights reach `mass`, or else all. There
// must be an entry, and the keys must be finite. Without weights, only the number counts.
Cutoff findCutoff(std::span<const float> keys, size_t fewest, std::span<const float> weights = {},
                  double mass = 0);

}  // namespace llamarunner
