#include "schedule/prefix_cache.h"

namespace llamarunner {

std::optional<size_t> PrefixCache::leastRecentlyUsed(bool mustHoldTokens) const {
  std::optional<size_t> oldest;
  for (size_t index = 0; index < slots_.size(); ++index) {
    const CacheSlot& slot = slots_[index];
    if (slot.isBusy || (mustHoldTokens && slot.tokens.empty())) continue;
    if (slot.tokens.empty()) return index;
    if (!oldest || slot.lastUsed < slots_[*oldest].lastUsed) oldest = index;
  }
  return oldest;
}

// The longest checkpoint or snapshot that the slot's first `length` tokens start with.
SnapshotStore::Entry PrefixCache::entryWithin(size_t slot, size_t length) const {
  const CacheSlot& held = slots_[slot];
  if (held.isPrivate || !memory_->needsCheckpoints()) return nullptr;
  return store_.longestPrefixOf(std::span(held.tokens).first(length), held.key);
}

size_t PrefixCache::acquire(const Request& request, const Sequence& sequence) {
  const size_t index = fill(request, sequence);
  CacheSlot& slot = slots_[index];
  slot.key = request.key;
  slot.isBusy = true;
  slot.isPrivate = !request.usesCache;
  return index;
}

size_t PrefixCache::fill(const Request& request, const Sequence& sequence) {
  const size_t spare = leastRecentlyUsed(false).value();
  const PrefixMatch stored = search(request, sequence).inSnapshots();
  PrefixMatch match = search(request, sequence).inSlots();
  const bool isInsistedOn = sequence.insistsOnSeed && stored.snapshot == sequence.seed;
  if (stored.snapshot && (isInsistedOn || stored.length >= match.length + kWorthwhile)) {
    store_.touch(stored.snapshot);
    // Once the slot holds nearly all of it, the snapshot only takes up room.
    if (memory_->hasSeparateCells() && stored.snapshot->tokens.size() < stored.length + kWorthwhile)
      store_.remove(stored.snapshot);
    keepInRam(spare, 0);
    cut(spare, 0);
    slots_[spare].key = request.key;
    bool isRestored = restore(spare, *stored.snapshot);
    while (!isRestored && evictIdle()) isRestored = restore(spare, *stored.snapshot);
    if (isRestored && stored.checkpoint) {
      cut(spare, stored.length, stored.checkpoint);
    } else if (isRestored) {
      rewind(spare, stored.length);
    }
    if (!slots_[spare].tokens.empty()) return spare;
    match = search(request, sequence).inSlots();
  }

  if (const CacheSlot& source = slots_[match.slot]; match.length > 0 && !source.isBusy) {
    const bool losesLittle = source.tokens.size() < match.length + kWorthwhile;
    const bool gainsLittle = match.length < kWorthwhile && !losesLittle;
    if (losesLittle || match.slot == spare || (!match.isShareable && !gainsLittle)) {
      keepInRam(match.slot, match.length);
      cut(match.slot, match.length, match.checkpoint);
      return match.slot;
    }
  }
  keepInRam(spare, 0);
  cut(spare, 0);
  if (match.isShareable) share(match, spare);
  return spare;
}

void PrefixCache::share(const PrefixMatch& match, size_t to) {
  const CacheSlot& source = slots_[match.slot];
  const Bytes* state = match.checkpoint ? &match.checkpoint->saved : nullptr;
  if (!memory_->share(match.slot, to, positionAfter(source.tokens, match.length), state)) return;
  CacheSlot& copy = slots_[to];
  copy.tokens = source.tokens;
  copy.cells = source.cells;
  copy.scores = source.scores;
  copy.scoredLength = source.scoredLength;
  recordCut(to, match.length, match.checkpoint);
}

// The slot must be empty, and stays empty if this fails.
bool PrefixCache::restore(size_t slot, const Snapshot& snapshot) {
  if (!memory_->restore(slot, snapshot.saved)) return false;
  if (memory_->length(slot) != positionAfter(snapshot.tokens, snapshot.tokens.size())) {
    memory_->truncate(slot, 0);
    return false;
  }
  append(slot, snapshot.tokens);
  slots_[slot].scores = snapshot.scores;
  slots_[slot].scoredLength = snapshot.scores ? snapshot.tokens.size() : 0;
  return true;
}

// Call before cutting the slot to `keep` tokens. Copies it to RAM if that may save work later.
void PrefixCache::keepInRam(size_t slot, size_t keep) {
  const CacheSlot& leaving = slots_[slot];
  if (store_.capacity() == 0) return;
  size_t keptElsewhere = keep;
  const auto compare = [&](const Tokens& tokens, const CacheKey& key) {
    if (key != leaving.key) return;
    keptElsewhere = std::max(keptElsewhere, commonPrefix(tokens, leaving.tokens));
  };
  for (const CacheSlot& other : slots_) {
    if (&other != &leaving && !other.isPrivate) compare(other.tokens, other.key);
  }
  for (const auto& entry : store_.entries()) {
    if (!entry->lacksCells) compare(entry->tokens, entry->key);
  }
  if (!memory_->canRewind()) {
    const auto entry = entryWithin(slot, keptElsewhere);
    keptElsewhere = std::max(keep, entry ? entry->tokens.size() : 0);
  }

  // Computing a token takes far more than 32 times as long as copying one.
  const size_t lost = leaving.tokens.size() - keptElsewhere;
  if (lost < std::max(kWorthwhile, leaving.tokens.size() / 32)) return;
  // The next turn is likely to diverge at the slot's last checkpoint, so keep that too.
  keepCheckpoint(slot, leaving.tokens.size());
  store(slot, false);
}

void PrefixCache::store(size_t slot, bool lacksCells) {
  const CacheSlot& held = slots_[slot];
  Snapshot snapshot{held.tokens, held.key, {}, held.scoresAtEnd(), lacksCells};
  const size_t size = lacksCells ? memory_->runningStateSize(slot) : memory_->savedSize(slot);
  if (!store_.makeRoom(snapshot.bytes() + size)) return;
  snapshot.saved = lacksCells ? memory_->saveRunningState(slot, {}) : memory_->save(slot, {});
  store_.add(std::move(snapshot));
}

void PrefixCache::release(size_t slot) {
  if (slots_[slot].isPrivate) cut(slot, 0);
  slots_[slot].isBusy = false;
  slots_[slot].isPrivate = false;
  slots_[slot].lastUsed = ++clock_;
}

void PrefixCache::append(size_t slot, std::span<const Token> tokens) {
  slots_[slot].tokens.insert(slots_[slot].tokens.end(), tokens.begin(), tokens.end());
  std::generate_n(std::back_inserter(slots_[slot].cells), tokens.size(),
                  [&] { return ++lastCell_; });
}

void PrefixCache::remember(size_t slot, Logits logits) {
  slots_[slot].scores = std::make_shared<const std::vector<float>>(logits.begin(), logits.end());
  slots_[slot].scoredLength = slots_[slot].tokens.size();
}

void PrefixCache::checkpoint(size_t slot) {
  const CacheSlot& held = slots_[slot];
  const size_t length = held.tokens.size();
  if (held.isPrivate || !keepsCheckpoints() || wholeChunks(held.tokens, length) != length) return;
  const bool lacksCells = memory_->hasSeparateCells();
  const auto known = entryWithin(slot, length);
  if (known && known->lacksCells == lacksCells && known->tokens.size() + kNearby > length) {
    const bool addsScores = known->tokens.size() == length && held.scoresAtEnd() && !known->scores;
    if (!addsScores) return store_.touch(known);
    store_.remove(known);
  }
  store(slot, lacksCells);
}

void PrefixCache::keepCheckpoint(size_t slot, size_t length) {
  store_.touch(entryWithin(slot, length));
}

void PrefixCache::saveUndoState(size_t slot) {
  CacheSlot& held = slots_[slot];
  const size_t length = held.tokens.size();
  if (memory_->canRewind() || !memory_->isSeparable()) return;
  if (held.undoLength == length || wholeChunks(held.tokens, length) != length) return;
  held.undoState = memory_->saveRunningState(slot, std::move(held.undoState));
  held.undoLength = length;
}

void PrefixCache::rewind(size_t slot, size_t length) {
  const Tokens& tokens = slots_[slot].tokens;
  if (length == tokens.size()) return;
  length = wholeChunks(tokens, length);
  if (!memory_->canResumeAt(slot, positionAfter(tokens, length))) return fallBack(slot, length);
  cut(slot, length);
}

void PrefixCache::rollBack(size_t slot) {
  const Tokens& tokens = slots_[slot].tokens;
  const size_t length = wholeChunks(tokens, tokens.size());
  // A recurrent state may be half overwritten, whatever position it reports.
  if (!memory_->canRewind() || !memory_->canResumeAt(slot, positionAfter(tokens, length)))
    return fallBack(slot, length);
  cut(slot, length);
}

// Returns the slot to the last saved state within its first `length` tokens, or empties it.
void PrefixCache::fallBack(size_t slot, size_t length) {
  const CacheSlot& held = slots_[slot];
  const auto entry = entryWithin(slot, length);
  const size_t stored = entry ? entry->tokens.size() : 0;
  if (held.undoLength > stored && held.undoLength <= length) {
    const size_t position = positionAfter(held.tokens, held.undoLength);
    recordCut(slot, memory_->resume(slot, position, held.undoState) ? held.undoLength : 0);
  } else if (entry && entry->lacksCells) {
    cut(slot, stored, entry);
  } else {
    cut(slot, 0);
    if (entry) restore(slot, *entry);
  }
}

// The memory has to be able to resume there, by itself or from the checkpoint.
void PrefixCache::cut(size_t slot, size_t length, const SnapshotStore::Entry& checkpoint) {
  const size_t position = positionAfter(slots_[slot].tokens, length);
  if (!checkpoint) {
    memory_->truncate(slot, position);
  } else if (!memory_->resume(slot, position, checkpoint->saved)) {
    return recordCut(slot, 0);
  }
  recordCut(slot, length, checkpoint);
}

void PrefixCache::recordCut(size_t slot, size_t length, const SnapshotStore::Entry& checkpoint) {
  CacheSlot& held = slots_[slot];
  held.tokens.resize(length);
  held.cells.resize(length);
  if (held.undoLength > length) held.undoLength = 0;
  if (checkpoint) store_.touch(checkpoint);
  if (checkpoint && checkpoint->scores) {
    held.scores = checkpoint->scores;
    held.scoredLength = length;
  } else if (held.scoredLength > length) {
    held.scores.reset();
    held.scoredLength = 0;
  }
}

bool PrefixCache::evictIdle() {
  const std::optional<size_t> oldest = leastRecentlyUsed(true);
  if (!oldest) return false;
  keepInRam(*oldest, 0);
  cut(*oldest, 0);
  return true;
}

size_t PrefixCache::busyCells() const {
  size_t total = 0;
  for (auto slot = slots_.begin(); slot != slots_.end(); ++slot) {
    if (!slot->isBusy) continue;
    // Only prefixes are shared, so each earlier slot can only lengthen what is counted already.
    size_t counted = 0;
    for (const CacheSlot& earlier : std::span(slots_.begin(), slot)) {
      const size_t both = earlier.isBusy ? std::min(earlier.cells.size(), slot->cells.size()) : 0;
      while (counted < both && earlier.cells[counted] == slot->cells[counted]) ++counted;
    }
    total += slot->cells.size() - counted;
  }
  return total;
}

const char* PrefixCache::faultOf(size_t index) const {
  const CacheSlot& slot = slots_[index];
  if (slot.isBusy || slot.isPrivate) return "is still taken";
  if (slot.cells.size() != slot.tokens.size()) return "has another number of cells than of tokens";
  if (slot.scoredLength > slot.tokens.size()) return "has logits for tokens that it lacks";
  // The last position of a picture is not its highest.
  if (!slot.tokens.empty() && isMedia(slot.tokens.back())) return nullptr;
  const bool agrees = memory_->length(index) == positionAfter(slot.tokens, slot.tokens.size());
  return agrees ? nullptr : "has another length than the engine reports";
}

std::vector<std::string> PrefixCache::audit() {
  std::vector<std::string> faults;
  for (size_t index = 0; index < slots_.size(); ++index) {
    const char* fault = faultOf(index);
    if (!fault) continue;
    faults.push_back("slot " + std::to_string(index) + " " + fault);
    memory_->truncate(index, 0);
    slots_[index] = {};
  }
  return faults;
}

}  // namespace llamarunner
