// A fixed random rotation that takes few operations: two rounds of shuffling the coordinates,
// flipping some signs, and a Hadamard transform of each block.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace llamarunner {

class Rotation {
 public:
  static constexpr int64_t kBlock = 256;

  // `size` is a multiple of kBlock.
  explicit Rotation(int64_t size);

  // `values` may hold several vectors side by side: all their first coordinates, and so on.
  void apply(std::vector<float>& values) const;

 private:
  struct Source {
    int32_t coordinate;
    float factor;
  };

  std::array<std::vector<Source>, 2> rounds_;
};

}  // namespace llamarunner
