// The KV cache as the scheduler sees it: numbered slots that each hold a run of positions from 0.
// A `length` counts positions, of which media may take fewer than it has tokens.
//
// A slot has up to two parts. Its cells hold one token each: they can be cut anywhere, and shared.
// Its running state only serves to go on from the slot's end: it is what recurrent layers remember,
// and what sliding windows still see. To go on from an earlier position, a slot needs a checkpoint,
// which is a copy of the running state that was made there.
#pragma once

#include "base/types.h"

namespace llamarunner {

enum class MemoryKind : uint8_t {
  Attention,      // cells only
  SlidingWindow,  // both parts, and the running state reaches a little way back
  Hybrid,         // both parts
  Recurrent,      // a running state only
  Opaque,         // of unknown layout, so a slot can only be copied whole
};

class SequenceMemory {
 public:
  SequenceMemory() = default;
  SequenceMemory(const SequenceMemory&) = delete;
  SequenceMemory& operator=(const SequenceMemory&) = delete;
  virtual ~SequenceMemory() = default;

  virtual MemoryKind kind() const = 0;
  // Whether the tokens of the last step can be dropped without a checkpoint.
  bool canRewind() const {
    return kind() == MemoryKind::Attention || kind() == MemoryKind::SlidingWindow;
  }
  bool needsCheckpoints() const { return kind() != MemoryKind::Attention; }
  // Whether the two parts can be handled apart: by `share`, `saveRunningState` and `resume`.
  bool isSeparable() const { return kind() != MemoryKind::Opaque; }
  // Whether there are cells that a checkpoint can leave out. If not, it is a copy of the slot.
  bool hasSeparateCells() const { return isSeparable() && kind() != MemoryKind::Recurrent; }

  // How many tokens the slots can hold in all. One that two slots share counts once.
  virtual size_t capacity() const = 0;
  virtual size_t length(size_t slot) const = 0;
  // Whether decoding can continue from `length` without a checkpoint: in the slot itself, in
  // another slot that shares it, or in a restored copy of a slot that had `savedLength` positions.
  virtual bool canResumeAt(size_t slot, size_t length) const = 0;
  virtual bool canShareAt(size_t slot, size_t length) const = 0;
  virtual bool canRestoreAt(size_t savedLength, size_t length) const = 0;

  // Each of these that can fail leaves the slot empty if it does.
  virtual void truncate(size_t slot, size_t length) = 0;
  // Cuts the slot to `length`, and gives it the running state that was saved there.
  virtual bool resume(size_t slot, size_t length, const Bytes& runningState) = 0;
  // `to` is empty. It gets `runningState`, or that of `from` if this is null.
  virtual bool share(size_t from, size_t to, size_t length, const Bytes* runningState) = 0;
  // The slot must be empty.
  virtual bool restore(size_t slot, const Bytes& saved) = 0;

  // `buffer` is memory to use, if the caller has some ready.
  virtual Bytes save(size_t slot, Bytes buffer) const = 0;
  virtual Bytes saveRunningState(size_t slot, Bytes buffer) const = 0;
  virtual size_t savedSize(size_t slot) const = 0;
  virtual size_t runningStateSize(size_t slot) const = 0;
};

}  // namespace llamarunner
