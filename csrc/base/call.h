#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/cache_scope.h"
#include "base/cancellation.h"
#include "base/error.h"
#include "base/types.h"
#include "os/doorbell.h"

namespace llamarunner {

struct Reply {
  std::string body;  // JSON
  Bytes blob;
  bool last = true;
  std::optional<Error> error;
};

// The last reply of a call that failed on this thread.
Reply failureReply(const std::exception& error);

// The thread-safe channel between one method call and the engine.
class Call {
 public:
  explicit Call(CacheScope scope = {}) : scope_(std::move(scope)) {}

  // The engine's side. Nothing is delivered after the last reply.
  void push(Reply reply);
  void finish(std::string json = "null", Bytes blob = {}) {
    push({std::move(json), std::move(blob)});
  }
  void fail(const std::exception& error) { push(failureReply(error)); }
  bool isCancelled() const { return cancelled_.load(std::memory_order_relaxed); }
  size_t unreadReplies() const;
  Clock::time_point created() const { return created_; }
  const CacheScope& scope() const { return scope_; }

  // The caller's side.
  std::optional<Reply> poll();
  // Rings once, as soon as there is a reply to poll or the call is cancelled.
  void watch(std::shared_ptr<Doorbell> doorbell, uint64_t ticket);
  void cancel();

 private:
  void ringWatcher();

  const CacheScope scope_;
  const Clock::time_point created_ = Clock::now();
  std::atomic<bool> cancelled_ = false;
  mutable std::mutex mutex_;
  std::deque<Reply> replies_;
  bool ended_ = false;
  std::shared_ptr<Doorbell> doorbell_;
  uint64_t ticket_ = 0;
};

using CallPtr = std::shared_ptr<Call>;

// Runs `work`, and turns an exception into the call's error.
template <class Work>
void guarded(Call& call, const Work& work) {
  try {
    work();
  } catch (const std::exception& error) {
    call.fail(error);
  } catch (const Cancelled&) {
    call.fail(closedError());  // only heard if it was the runner that closed
  }
}

}  // namespace llamarunner
