#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/cache_scope.h"

namespace llamarunner {

// A thread-safe LRU cache of values made from a text, kept apart for each cache scope.
template <class Value>
class ContentCache {
 public:
  // `weigh` gives a value's size in bytes, roughly.
  ContentCache(size_t capacityBytes, size_t (*weigh)(const Value&))
      : capacity_(capacityBytes), weigh_(weigh) {}

  // `make` runs without the lock, so a slow one holds up no other thread.
  template <class Make>
  std::shared_ptr<const Value> get(std::string_view content, const Make& make) {
    std::string key = InCacheScope::keyFor(content);
    if (auto known = find(key)) return known;
    auto made = std::make_shared<const Value>(make());
    add({std::move(key), made, content.size() + weigh_(*made)});
    return made;
  }

 private:
  struct Entry {
    std::string content;
    std::shared_ptr<const Value> value;
    size_t bytes;
  };

  std::shared_ptr<const Value> find(std::string_view content) {
    const std::scoped_lock lock(mutex_);
    const auto found = index_.find(content);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->value;
  }

  void add(Entry entry) {
    const std::scoped_lock lock(mutex_);
    if (entry.bytes > capacity_ || index_.contains(entry.content)) return;
    for (bytes_ += entry.bytes; bytes_ > capacity_; entries_.pop_front()) {
      bytes_ -= entries_.front().bytes;
      index_.erase(entries_.front().content);
    }
    const auto added = entries_.insert(entries_.end(), std::move(entry));
    index_.emplace(added->content, added);
  }

  const size_t capacity_;
  size_t (*const weigh_)(const Value&);
  std::mutex mutex_;
  size_t bytes_ = 0;
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
};

}  // namespace llamarunner
