// What every kernel is given: its place among the threads, and memory to work in.
#pragma once

#include <ggml.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace llamarunner {

inline constexpr size_t kCacheLine = 64;

constexpr int64_t divideUp(int64_t count, int64_t size) { return (count + size - 1) / size; }

template <class T>
T* rowOf(const ggml_tensor& tensor, int64_t i1, int64_t i2 = 0, int64_t i3 = 0) {
  return reinterpret_cast<T*>(static_cast<char*>(tensor.data) + (i1 * tensor.nb[1]) +
                              (i2 * tensor.nb[2]) + (i3 * tensor.nb[3]));
}

struct Range {
  int64_t first;
  int64_t end;

  int64_t size() const { return end - first; }
};

// Its size is zero or less if there is none.
inline Range overlapOf(Range a, Range b) {
  return {std::max(a.first, b.first), std::min(a.end, b.end)};
}

struct Worker {
  int index;
  int count;
  std::byte* scratch;  // the same for all workers
  std::function<void()> waitForAll;

  // An even share of `items`. With each `turn`, the uneven remainder falls to other workers.
  Range shareOf(int64_t items, int64_t turn = 0) const {
    const int64_t place = (index + turn) % count;
    return {items * place / count, items * (place + 1) / count};
  }
};

// Cuts scratch memory into arrays that each start a cache line. Without memory, it only measures.
class Arena {
 public:
  explicit Arena(std::byte* memory = nullptr)
      : memory_(memory), used_(-reinterpret_cast<uintptr_t>(memory) % kCacheLine) {}

  template <class T>
  T* take(int64_t count) {
    T* start = memory_ ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += GGML_PAD(count * sizeof(T), kCacheLine);
    return start;
  }

  size_t bytesNeeded() const { return used_ + kCacheLine; }

 private:
  std::byte* memory_;
  size_t used_;
};

}  // namespace llamarunner
