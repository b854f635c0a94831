// Runs work in order of arrival, except that slow work is overtaken.
//
// An item starts when the one before it has ended, or has run for 50 ms. So quick items keep their
// order and take one core, and a slow one delays the others by 50 ms at most, as long as a thread
// is left. Threads start on demand, and end when they have been idle for a while.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "base/types.h"

namespace llamarunner {

class ThreadPool {
 public:
  ThreadPool(const char* name, size_t mostThreads, size_t stackBytes)
      : name_(name), mostThreads_(mostThreads), stackBytes_(stackBytes) {}
  // Waits until all that was posted has run.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Never waits for other work. `work` must not throw. Throws if no thread can be started.
  void post(std::function<void()> work);

 private:
  void serve();
  bool awaitTurn(std::unique_lock<std::mutex>& lock);
  void keepThreadReady();

  const char* const name_;
  const size_t mostThreads_;
  const size_t stackBytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  size_t threads_ = 0;
  size_t busyThreads_ = 0;
  uint64_t started_ = 0;         // how many items have started
  Clock::time_point nextStart_;  // when the latest of them may be overtaken
  bool isClosing_ = false;
};

}  // namespace llamarunner
