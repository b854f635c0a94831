#include "schedule/prefix_search.h"

namespace llamarunner {
namespace {

size_t scoredLengthOf(const Snapshot& snapshot) {
  return snapshot.scores ? snapshot.tokens.size() : 0;
}

}  // namespace

PrefixSearch::PrefixSearch(const SequenceMemory& memory, const std::vector<CacheSlot>& slots,
                           const SnapshotStore& store, const Request& request,
                           const Sequence& sequence)
    : memory_(memory), slots_(slots), store_(store), request_(request), sequence_(sequence) {
  for (const auto& entry : store.entries()) {
    if (!entry->lacksCells) continue;
    const size_t common = commonWith(entry->tokens, entry->key);
    if (usablePart(common, scoredLengthOf(*entry)) == entry->tokens.size())
      checkpoints_.push_back(entry);
  }
}

size_t PrefixSearch::commonWith(const Tokens& tokens, const CacheKey& key) const {
  if (!request_.usesCache || key != request_.key) return 0;
  return wholeChunks(tokens, commonPrefix(tokens, sequence_.tokens));
}

// A token whose logits are wanted has to be computed, unless it is the last and they were kept.
size_t PrefixSearch::usablePart(size_t common, size_t scoredLength) const {
  const bool hasScores = scoredLength == common && common == sequence_.tokens.size() &&
                         common == sequence_.firstOutput + 1;
  return hasScores ? common : std::min(common, sequence_.firstOutput);
}

PrefixMatch PrefixSearch::byCheckpoint(size_t common) const {
  PrefixMatch best;
  for (const auto& checkpoint : checkpoints_) {
    const size_t length = checkpoint->tokens.size();
    if (length <= common && length > best.length)
      best = {.length = length, .checkpoint = checkpoint, .isShareable = true};
  }
  return best;
}

PrefixMatch PrefixSearch::inSlot(size_t index) const {
  const CacheSlot& slot = slots_[index];
  const size_t common = slot.isPrivate ? 0 : commonWith(slot.tokens, slot.key);
  const size_t length = usablePart(common, slot.scoredLength);
  if (length == 0) return {};
  const size_t position = positionAfter(slot.tokens, length);
  PrefixMatch match = byCheckpoint(common);
  if (length >= match.length && memory_.canShareAt(index, position)) {
    match = {.length = length, .isShareable = true};
  } else if (!slot.isBusy && (!match.checkpoint || length >= match.length + kWorthwhile) &&
             memory_.canResumeAt(index, position)) {
    match = {.length = length};
  }
  match.slot = index;
  return match;
}

PrefixMatch PrefixSearch::inSlots() const {
  PrefixMatch best;
  for (size_t index = 0; index < slots_.size(); ++index) {
    PrefixMatch match = inSlot(index);
    // Of equal matches, an idle slot that loses little by being cut needs no copy.
    const auto cost = [&](size_t slot) {
      return std::pair(slots_[slot].isBusy, slots_[slot].tokens.size());
    };
    if (match.length > best.length ||
        (match.length > 0 && match.length == best.length && cost(index) <= cost(best.slot))) {
      best = std::move(match);
    }
  }
  return best;
}

PrefixMatch PrefixSearch::inSnapshots() const {
  PrefixMatch best;
  const auto consider = [&](const SnapshotStore::Entry& entry) {
    if (entry->lacksCells) return;
    const Tokens& tokens = entry->tokens;
    const size_t common = commonWith(tokens, entry->key);
    const size_t length = usablePart(common, scoredLengthOf(*entry));
    PrefixMatch match = byCheckpoint(common);
    if (length >= match.length &&
        memory_.canRestoreAt(positionAfter(tokens, tokens.size()), positionAfter(tokens, length))) {
      match = {.length = length};
    }
    match.snapshot = entry;
    if (match.length > best.length) best = std::move(match);
  };
  if (sequence_.seed) consider(sequence_.seed);
  std::ranges::for_each(store_.entries(), consider);
  return best;
}

size_t PrefixSearch::divergence() const {
  size_t longest = 0;
  for (const CacheSlot& slot : slots_) {
    if (!slot.isPrivate) longest = std::max(longest, commonWith(slot.tokens, slot.key));
  }
  for (const auto& entry : store_.entries())
    longest = std::max(longest, commonWith(entry->tokens, entry->key));
  return std::min(longest, sequence_.firstOutput);
}

}  // namespace llamarunner
