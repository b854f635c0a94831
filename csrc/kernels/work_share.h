#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace llamarunner {

// Work stealing. The owner takes tasks from the front, so that its reads are sequential. A worker
// that has finished its own steals from the back, so that slow and fast cores end together.
class alignas(64) WorkShare {
 public:
  WorkShare(int64_t first, int64_t end)
      : left_(Tasks{static_cast<int32_t>(first), static_cast<int32_t>(end)}) {}

  struct Run {
    int32_t first;
    int32_t end;
    bool goesOn;  // the taker will probably get the task at `end` too
  };

  // Takes a quarter of what is left, because each atomic exchange stalls the core.
  std::optional<Run> take(bool isOwner) {
    Tasks left = left_.load(std::memory_order_relaxed);
    while (left.first < left.end) {
      const int32_t count = (left.end - left.first + 3) / 4;
      const int32_t cut = isOwner ? left.first + count : left.end - count;
      const Tasks rest = isOwner ? Tasks{cut, left.end} : Tasks{left.first, cut};
      if (left_.compare_exchange_weak(left, rest, std::memory_order_relaxed)) {
        return isOwner ? Run{left.first, cut, cut < left.end} : Run{cut, left.end, false};
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Tasks {
    int32_t first;
    int32_t end;
  };

  std::atomic<Tasks> left_;
};

}  // namespace llamarunner
