// Finds the longest prefix of a sequence that need not be computed again.
#pragma once

#include "schedule/sequence_memory.h"
#include "schedule/slot.h"
#include "schedule/snapshot_store.h"

namespace llamarunner {

// The first `length` tokens of a slot, or of a snapshot if that is set.
struct PrefixMatch {
  size_t length = 0;
  size_t slot = 0;
  SnapshotStore::Entry snapshot;
  // Supplies the running state, if the slot or the snapshot has moved on.
  SnapshotStore::Entry checkpoint;
  // Whether the prefix can be shared with another slot, leaving this one intact.
  bool isShareable = false;
};

class PrefixSearch {
 public:
  PrefixSearch(const SequenceMemory& memory, const std::vector<CacheSlot>& slots,
               const SnapshotStore& store, const Request& request, const Sequence& sequence);

  PrefixMatch inSlots() const;
  PrefixMatch inSnapshots() const;
  // Where the sequence parts from the cached one that is most like it, whether usable or not.
  size_t divergence() const;

 private:
  size_t commonWith(const Tokens& tokens, const CacheKey& key) const;
  size_t usablePart(size_t common, size_t scoredLength) const;
  PrefixMatch byCheckpoint(size_t common) const;
  PrefixMatch inSlot(size_t index) const;

  const SequenceMemory& memory_;
  const std::vector<CacheSlot>& slots_;
  const SnapshotStore& store_;
  const Request& request_;
  const Sequence& sequence_;
  // The checkpoints that the sequence can resume from, if a slot or snapshot has their cells.
  std::vector<SnapshotStore::Entry> checkpoints_;
};

}  // namespace llamarunner
