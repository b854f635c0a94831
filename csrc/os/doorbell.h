#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

namespace llamarunner {

// Wakes an event loop from any thread, and tells it which tickets were rung.
// One doorbell serves a whole loop, so waiting streams cost no descriptors.
class Doorbell {
 public:
  Doorbell();
  ~Doorbell();
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;

  // Readable while there are tickets to drain.
  int descriptor() const { return sockets_[0]; }
  void ring(uint64_t ticket);
  std::vector<uint64_t> drain();

 private:
  std::array<int, 2> sockets_{};
  std::mutex mutex_;
  std::vector<uint64_t> rung_;
};

}  // namespace llamarunner
