#pragma once

#include <list>

#include "schedule/request.h"

namespace llamarunner {

// A bounded LRU store, in RAM, of checkpoints and of conversations that lost their slot.
class SnapshotStore {
 public:
  using Entry = std::shared_ptr<const Snapshot>;

  explicit SnapshotStore(size_t capacityBytes) : capacity_(capacityBytes) {}

  size_t bytes() const { return bytes_; }
  size_t capacity() const { return capacity_; }
  const std::list<Entry>& entries() const { return entries_; }

  // The longest entry that `tokens` starts with. Null if there is none.
  Entry longestPrefixOf(std::span<const Token> tokens, const CacheKey& key) const {
    Entry best;
    for (const Entry& entry : entries_) {
      const size_t size = entry->tokens.size();
      if (size > tokens.size() || (best && size < best->tokens.size())) continue;
      if (entry->key == key && std::ranges::equal(entry->tokens, tokens.first(size))) best = entry;
    }
    return best;
  }

  // Call before copying a slot, so that RAM stays within the limit. False if it can never fit.
  bool makeRoom(size_t size) {
    if (size > capacity_) return false;
    while (bytes_ + size > capacity_ || entries_.size() >= kMaxEntries) remove(entries_.front());
    return true;
  }

  void add(Snapshot snapshot) {
    bytes_ += snapshot.bytes();
    entries_.push_back(std::make_shared<const Snapshot>(std::move(snapshot)));
  }

  // These do nothing if the store lacks the entry.
  void touch(const Entry& entry) {
    const auto found = std::ranges::find(entries_, entry);
    if (found != entries_.end()) entries_.splice(entries_.end(), entries_, found);
  }

  void remove(const Entry& entry) {
    const auto found = std::ranges::find(entries_, entry);
    if (found == entries_.end()) return;
    bytes_ -= entry->bytes();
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
