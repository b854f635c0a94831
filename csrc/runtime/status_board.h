// What `info` and `metrics` answer from. The engine's threads keep it up to date, so that neither
// call has to wait for them.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>

#include "base/call.h"
#include "generated/idl.h"

namespace llamarunner {

class StatusBoard {
 public:
  struct Running {
    CallPtr call;
    std::vector<size_t> slots;
  };

  explicit StatusBoard(Info info) : info_(std::move(info)), infoJson_(toJson(info_)) {}

  std::string info() const {
    const std::scoped_lock lock(mutex_);
    return infoJson_;
  }

  Metrics metrics() const {
    const std::scoped_lock lock(mutex_);
    Metrics now = metrics_;
    // A cancelled stream stops counting at once, though its step may still be running.
    const auto streams = std::ranges::count_if(streams_, [](const auto& entry) {
      const auto call = entry.lock();
      return call && !(*call)->isCancelled();
    });
    ptrdiff_t active = 0;
    for (const auto& [call, slots] : running_) {
      if (active == streams || call->isCancelled()) continue;
      ++active;
      for (const size_t slot : slots) now.slots[slot].busy = true;
    }
    now.activeStreams = static_cast<int32_t>(active);
    // Those that are still being prepared count as queued.
    now.queuedStreams = static_cast<int32_t>(streams - active);
    now.stalledMs = hasWork_ ? std::max(0.0, milliseconds(Clock::now() - progress_.load())) : 0;
    return now;
  }

  void setModalities(std::vector<Modality> modalities) {
    const std::scoped_lock lock(mutex_);
    info_.modalities = std::move(modalities);
    infoJson_ = toJson(info_);
  }

  void setMetrics(Metrics metrics, std::vector<Running> running) {
    const std::scoped_lock lock(mutex_);
    metrics_ = std::move(metrics);
    running_.swap(running);
  }

  // A call is among the streams for as long as the result lives.
  std::shared_ptr<void> countStream(const CallPtr& call) {
    auto entry = std::make_shared<CallPtr>(call);
    const std::scoped_lock lock(mutex_);
    std::erase_if(streams_, [](const auto& each) { return each.expired(); });
    streams_.push_back(entry);
    return entry;
  }

  // Says whether any call is waiting for the engine thread. `stalledMs` counts only while one is.
  void setHasWork(bool hasWork) {
    const std::scoped_lock lock(mutex_);
    if (hasWork && !hasWork_) noteProgress();
    hasWork_ = hasWork;
  }

  // Called for each node of a graph, so a long step is not taken for a stall.
  void noteProgress() { progress_.store(Clock::now(), std::memory_order_relaxed); }

 private:
  mutable std::mutex mutex_;
  Info info_;
  std::string infoJson_;
  Metrics metrics_;
  std::vector<std::weak_ptr<CallPtr>> streams_;
  std::vector<Running> running_;
  bool hasWork_ = false;
  std::atomic<Clock::time_point> progress_;
};

}  // namespace llamarunner
