// A KV cache in miniature, for simulation.cpp.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <set>

#include "schedule/request.h"
#include "schedule/sequence_memory.h"

using namespace llamarunner;

#define REQUIRE(condition) \
  ((condition) ? void()    \
               : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::abort()))

// A cell's value depends on every token before it and on the adapters, as a real one's does, and
// also on its scope. So right logits prove that the stream saw exactly its own tokens.
inline uint32_t mix(uint32_t state, Token token) { return (state * 31 + token + 7) % 1000003; }
inline uint32_t origin(const CacheKey& key) {
  return 1 + key.adapters.size() + 2 * key.scope.size();
}

inline uint32_t expectedValue(const Request& request, const Tokens& tokens) {
  uint32_t state = origin(request.key);
  for (const Token token : tokens) state = mix(state, token);
  return state;
}

struct FakeMemory final : SequenceMemory {
  using Cell = std::shared_ptr<uint32_t>;
  struct Slot {
    std::vector<Cell> cells;
    uint32_t state = 0;  // what recurrent layers would remember: the last cell's value
    size_t floor = 0;    // how far back its window reaches
  };
  static constexpr size_t kWindow = 20;

  std::vector<Slot> slots;
  size_t cells = 0;
  size_t claimedExtra = 0;  // as a sliding window does, it may be full before its count says so
  MemoryKind ownKind = MemoryKind::Attention;
  bool sharesWindow = false;
  std::function<bool()> failsToResume;

  size_t usedBy(const std::set<size_t>& chosen) const {
    std::set<uint32_t*> distinct;
    for (const size_t slot : chosen) {
      for (const Cell& cell : slots[slot].cells) distinct.insert(cell.get());
    }
    return distinct.size();
  }
  size_t used() const {
    std::set<size_t> all;
    for (size_t slot = 0; slot < slots.size(); ++slot) all.insert(slot);
    return usedBy(all);
  }

  void compute(size_t index, Token token, uint32_t origin) {
    Slot& slot = slots[index];
    const uint32_t before = slot.cells.empty() ? origin : *slot.cells.back();
    REQUIRE(canRewind() || slot.cells.empty() || slot.state == before);
    slot.state = mix(before, token);
    slot.cells.push_back(std::make_shared<uint32_t>(slot.state));
    if (ownKind == MemoryKind::SlidingWindow && slot.cells.size() > kWindow)
      slot.floor = std::max(slot.floor, slot.cells.size() - kWindow);
  }

  MemoryKind kind() const override { return ownKind; }
  size_t capacity() const override { return cells + claimedExtra; }
  size_t length(size_t slot) const override { return slots[slot].cells.size(); }
  bool canResumeAt(size_t slot, size_t length) const override {
    const size_t held = this->length(slot);
    return length == 0 || length == held ||
           (canRewind() && length < held && length >= slots[slot].floor);
  }
  bool canShareAt(size_t slot, size_t length) const override {
    return isSeparable() && canResumeAt(slot, length) &&
           (sharesWindow || canRestoreAt(this->length(slot), length));
  }
  bool canRestoreAt(size_t savedLength, size_t length) const override {
    return length == savedLength || !needsCheckpoints() ||
           (canRewind() && length + 1 == savedLength);
  }
  void truncate(size_t slot, size_t length) override {
    REQUIRE(canResumeAt(slot, length));
    slots[slot].cells.resize(length);
    if (length == 0) slots[slot] = {};
  }
  bool resume(size_t index, size_t length, const Bytes& runningState) override {
    Slot& slot = slots[index];
    REQUIRE(isSeparable() && length > 0 && length <= slot.cells.size());
    slot.cells.resize(length);
    slot.state = valueAt(runningState, 0);
    slot.floor = length;
    REQUIRE(slot.state == *slot.cells.back());
    if (failsToResume()) slot = {};
    return !slot.cells.empty();
  }
  bool share(size_t from, size_t to, size_t length, const Bytes* runningState) override {
    REQUIRE(slots[to].cells.empty() && (runningState || canShareAt(from, length)));
    slots[to] = slots[from];
    slots[to].cells.resize(length);
    return !runningState || resume(to, length, *runningState);
  }
  bool restore(size_t index, const Bytes& saved) override {
    Slot& slot = slots[index];
    REQUIRE(slot.cells.empty());
    if (used() + (saved.size() / 3) - 1 > cells) return false;
    slot.state = valueAt(saved, 0);
    for (size_t at = 3; at < saved.size(); at += 3)
      slot.cells.push_back(std::make_shared<uint32_t>(valueAt(saved, at)));
    if (needsCheckpoints()) slot.floor = slot.cells.size() - 1;
    return true;
  }
  Bytes save(size_t slot, Bytes saved) const override {
    saved = saveRunningState(slot, {});
    for (const Cell& cell : slots[slot].cells) appendValue(saved, *cell);
    return saved;
  }
  Bytes saveRunningState(size_t index, Bytes saved) const override {
    const Slot& slot = slots[index];
    saved.clear();
    appendValue(saved, canRewind() ? *slot.cells.back() : slot.state);
    return saved;
  }
  size_t savedSize(size_t slot) const override { return 3 * (length(slot) + 1); }
  size_t runningStateSize(size_t /*slot*/) const override { return 3; }

  static void appendValue(Bytes& saved, uint32_t value) {
    for (int shift = 0; shift < 24; shift += 8) saved.push_back(value >> shift);
  }
  static uint32_t valueAt(const Bytes& saved, size_t at) {
    return saved[at] | saved[at + 1] << 8 | saved[at + 2] << 16;
  }
};
