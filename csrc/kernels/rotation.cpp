#include "kernels/rotation.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace llamarunner {

Rotation::Rotation(int64_t size) {
  std::mt19937 random(size);
  const float factor = 1 / std::sqrt(static_cast<float>(kBlock));  // keeps a vector's length
  for (std::vector<Source>& round : rounds_) {
    for (int32_t at = 0; at < size; ++at)
      round.push_back({at, random() % 2 == 0 ? factor : -factor});
    std::ranges::shuffle(round, random);
  }
}

void Rotation::apply(std::vector<float>& values) const {
  const size_t lanes = values.size() / rounds_[0].size();
  thread_local std::vector<float> shuffled;
  for (const std::vector<Source>& round : rounds_) {
    shuffled.resize(values.size());
    float* to = shuffled.data();
    for (const Source source : round) {
      const float* from = values.data() + (source.coordinate * lanes);
      to = std::transform(from, from + lanes, to, [=](float each) { return each * source.factor; });
    }
    values.swap(shuffled);
    for (size_t apart = lanes; apart < kBlock * lanes; apart *= 2) {
      for (float* first = values.data(); first < values.data() + values.size();
           first += 2 * apart) {
        for (size_t at = 0; at < apart; ++at) {
          const float other = first[at + apart];
          first[at + apart] = first[at] - other;
          first[at] += other;
        }
      }
    }
  }
}

}  // namespace llamarunner
