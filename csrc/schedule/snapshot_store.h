#pragma once

#include <list>

#include "schedule/request.h"

namespace llamarunner {

// Conversations that lost their slot, in bounded RAM. The least recently stored goes first.
class SnapshotStore {
 public:
  using Entry = std::shared_ptr<const Snapshot>;

  explicit SnapshotStore(size_t capacityBytes) : capacity_(capacityBytes) {}

  size_t bytes() const { return bytes_; }
  size_t capacity() const { return capacity_; }
  const std::list<Entry>& entries() const { return entries_; }

  void add(Snapshot snapshot) {
    const size_t size = snapshot.saved.size();
    while (!entries_.empty() && (bytes_ + size > capacity_ || entries_.size() >= kMaxEntries)) {
      remove(entries_.front().get());
    }
    bytes_ += size;
    entries_.push_back(std::make_shared<const Snapshot>(std::move(snapshot)));
  }

  void remove(const Snapshot* snapshot) {
    const auto found = std::find_if(entries_.begin(), entries_.end(),
                                    [&](const Entry& entry) { return entry.get() == snapshot; });
    if (found == entries_.end()) return;
    bytes_ -= snapshot->saved.size();
    entries_.erase(found);
  }

 private:
  // Every request searches them all.
  static constexpr size_t kMaxEntries = 1024;

  size_t capacity_;
  size_t bytes_ = 0;
  std::list<Entry> entries_;
};

}  // namespace llamarunner
