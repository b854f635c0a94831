#pragma once

#include <atomic>
#include <optional>

#include "kernels/worker.h"

namespace llamarunner {

// Work stealing. The owner takes tasks from the front, so that its reads are sequential. A worker
// that has finished its own steals from the back, so that slow and fast cores end together.
class alignas(kCacheLine) WorkShare {
 public:
  void fill(Range tasks) {
    left_.store({static_cast<int32_t>(tasks.first), static_cast<int32_t>(tasks.end)},
                std::memory_order_relaxed);
  }

  std::optional<Range> takeFirst() { return take(true); }
  std::optional<Range> takeLast() { return take(false); }

 private:
  struct alignas(8) Tasks {
    int32_t first;
    int32_t end;
  };

  // Takes a quarter of what is left, because each atomic exchange stalls the core.
  std::optional<Range> take(bool isOwner) {
    Tasks left = left_.load(std::memory_order_relaxed);
    while (left.first < left.end) {
      const int32_t count = (left.end - left.first + 3) / 4;
      const int32_t cut = isOwner ? left.first + count : left.end - count;
      const Tasks rest = isOwner ? Tasks{cut, left.end} : Tasks{left.first, cut};
      if (left_.compare_exchange_weak(left, rest, std::memory_order_relaxed))
        return isOwner ? Range{left.first, cut} : Range{cut, left.end};
    }
    return std::nullopt;
  }

  std::atomic<Tasks> left_;
};

}  // namespace llamarunner
