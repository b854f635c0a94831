#include "base/thread_pool.h"

#include "base/error.h"
#include "os/thread.h"

namespace llamarunner {

using namespace std::chrono_literals;

constexpr auto kHeadStart = 50ms;
constexpr auto kIdleLife = 2s;

ThreadPool::~ThreadPool() {
  std::unique_lock lock(mutex_);
  isClosing_ = true;
  changed_.notify_all();
  changed_.wait(lock, [this] { return threads_ == 0; });
}

void ThreadPool::post(std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  keepThreadReady();
  queue_.push_back(std::move(work));
  changed_.notify_one();
}

void ThreadPool::keepThreadReady() {
  if (threads_ > busyThreads_ || threads_ == mostThreads_) return;
  try {
    startThread(name_, stackBytes_, [this] { serve(); });
    ++threads_;
  } catch (const Error&) {
    if (threads_ == 0) throw;  // otherwise the work only has to wait
  }
}

// Returns false if the thread should end.
bool ThreadPool::awaitTurn(std::unique_lock<std::mutex>& lock) {
  while (changed_.wait_for(lock, kIdleLife, [this] { return isClosing_ || !queue_.empty(); })) {
    if (queue_.empty()) break;
    const Clock::time_point start = nextStart_;
    if (Clock::now() >= start) return true;
    changed_.wait_until(lock, start);
  }
  return false;
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex_);
  while (awaitTurn(lock)) {
    std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    const uint64_t number = ++started_;
    nextStart_ = Clock::now() + kHeadStart;
    ++busyThreads_;
    if (!queue_.empty()) {
      keepThreadReady();
      changed_.notify_one();
    }
    lock.unlock();
    work();
    work = nullptr;
    lock.lock();
    --busyThreads_;
    if (number == started_) nextStart_ = {};
  }
  --threads_;
  changed_.notify_all();
}

}  // namespace llamarunner
