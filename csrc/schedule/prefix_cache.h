// Knows which tokens each slot of the KV cache holds, and gives a new sequence the slot and the
// longest prefix that it can have: its own old slot, cells shared with another slot (live or idle),
// or a snapshot from RAM. Every change to the KV cache's layout goes through here.
//
// A checkpoint is found by its tokens, and belongs to no slot. It makes any slot or snapshot that
// starts with those tokens usable up to there.
#pragma once

#include "schedule/prefix_search.h"

namespace llamarunner {

class PrefixCache {
 public:
  // `memory` is null if there are no slots, as with a model that only embeds.
  PrefixCache(SequenceMemory* memory, size_t slotCount, size_t ramBytes)
      : memory_(memory), slots_(slotCount), store_(ramBytes) {}

  const std::vector<CacheSlot>& slots() const { return slots_; }
  const SequenceMemory& memory() const { return *memory_; }
  size_t ramBytes() const { return store_.bytes(); }
  // The cells that evicting every idle slot would leave in use.
  size_t busyCells() const;
  bool keepsCheckpoints() const { return memory_->needsCheckpoints() && store_.capacity() > 0; }

  // Valid until the cache changes.
  PrefixSearch search(const Request& request, const Sequence& sequence) const {
    return {*memory_, slots_, store_, request, sequence};
  }
  // Takes an idle slot, which must exist, and fills it with the sequence's longest cached prefix:
  // at most `firstOutput` tokens, or all of them if the last one's logits are cached too.
  size_t acquire(const Request& request, const Sequence& sequence);
  void release(size_t slot);

  void append(size_t slot, std::span<const Token> tokens);
  void remember(size_t slot, Logits logits);
  // Saves a checkpoint at the slot's end, unless there is one nearby or no room.
  void checkpoint(size_t slot);
  // Marks the last checkpoint within the slot's first `length` tokens as recently used.
  void keepCheckpoint(size_t slot, size_t length);
  // Saves the running state for `rewind` and `rollBack`, outside the RAM budget.
  void saveUndoState(size_t slot);
  // Cuts the slot to `length`, or to the nearest point before it that the memory can resume from.
  void rewind(size_t slot, size_t length);
  // Undoes a step that did not finish.
  void rollBack(size_t slot);
  // Frees the cells of the least recently used idle slot. False if none has any.
  bool evictIdle();
  // Call when idle. Empties each slot whose record is inconsistent, and returns the faults.
  std::vector<std::string> audit();

 private:
  std::optional<size_t> leastRecentlyUsed(bool mustHoldTokens) const;
  SnapshotStore::Entry entryWithin(size_t slot, size_t length) const;
  size_t fill(const Request& request, const Sequence& sequence);
  void share(const PrefixMatch& match, size_t to);
  bool restore(size_t slot, const Snapshot& snapshot);
  void keepInRam(size_t slot, size_t keep);
  void store(size_t slot, bool lacksCells);
  void cut(size_t slot, size_t length, const SnapshotStore::Entry& checkpoint = nullptr);
  void fallBack(size_t slot, size_t length);
  void recordCut(size_t slot, size_t length, const SnapshotStore::Entry& checkpoint = nullptr);
  const char* faultOf(size_t index) const;

  SequenceMemory* memory_;
  std::vector<CacheSlot> slots_;
  SnapshotStore store_;
  uint64_t clock_ = 0;
  uint64_t lastCell_ = 0;
};

}  // namespace llamarunner
