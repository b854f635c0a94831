#pragma once

#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

namespace llamarunner {

// A socket that any thread can make readable.
class WakeSocket {
 public:
  WakeSocket();
  ~WakeSocket();
  WakeSocket(const WakeSocket&) = delete;
  WakeSocket& operator=(const WakeSocket&) = delete;

  int descriptor() const { return readEnd_; }
  // Neither blocks. Clear it before setting it again.
  void set() const;
  void clear() const;

 private:
  int readEnd_;
  int writeEnd_;
};

// Wakes an event loop from any thread, and tells it which tickets were rung.
// One doorbell serves a whole loop, so waiting streams cost no descriptors.
class Doorbell {
 public:
  // Readable while there are tickets to drain.
  int descriptor() const { return socket_.descriptor(); }

  void ring(uint64_t ticket) {
    const std::scoped_lock lock(mutex_);
    if (rung_.empty()) socket_.set();
    rung_.push_back(ticket);
  }

  std::vector<uint64_t> drain() {
    const std::scoped_lock lock(mutex_);
    socket_.clear();
    return std::exchange(rung_, {});
  }

 private:
  WakeSocket socket_;
  std::mutex mutex_;
  std::vector<uint64_t> rung_;
};

}  // namespace llamarunner
