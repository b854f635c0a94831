#include "schedule/admission.h"

namespace llamarunner {
namespace {

// Room for each sequence's next tokens, so that a request is not preempted as soon as it starts.
constexpr size_t kHeadroom = 8;

bool wantsCompute(const Request* request) { return !request->isAheadOfReader; }

}  // namespace

void Admission::remove(Request& request) {
  if (std::ranges::count(running_, &request) > 0) {
    stop(request);
  } else {
    std::erase(waiting_, &request);
  }
}

// The request's tokens stay in its idle slots, so it loses nothing until those are evicted.
void Admission::stop(Request& request) {
  std::erase(running_, &request);
  for (Sequence& sequence : request.sequences) {
    if (sequence.slot) {
      // Drop rejected guesses, or the conversation's next turn could not reuse this slot.
      if (sequence.draftedAt && !cache_.memory().canRewind()) {
        const Tokens& held = cache_.slots()[*sequence.slot].tokens;
        cache_.rewind(*sequence.slot, commonPrefix(held, sequence.tokens));
      }
      cache_.release(*sequence.slot);
    }
    sequence.draftedAt.reset();
    sequence.slot.reset();
    sequence.computed = 0;
    sequence.draft.clear();
    sequence.status = Status::Waiting;
  }
}

bool Admission::stopPaused() {
  const auto paused = std::find_if_not(running_.rbegin(), running_.rend(), wantsCompute);
  if (paused == running_.rend()) return false;
  waiting_.push_back(*paused);
  stop(**paused);
  return true;
}

// The cells that a request needs beyond those it holds or can share with an older request.
size_t Admission::cellsToAdd(const Request& request) const {
  const bool mayShare = request.usesCache && cache_.memory().isSeparable();
  size_t cells = 0;
  for (const Sequence& sequence : request.sequences) {
    size_t provided = sequence.computed;
    for (const Request* older : running_) {
      if (older == &request || sequence.slot || !mayShare) break;
      if (!older->usesCache || older->key != request.key) continue;
      provided = std::max(provided, commonPrefix(older->sequences[0].tokens, sequence.tokens));
    }
    cells += sequence.tokens.size() - provided;
  }
  return cells;
}

// The cells that the running requests hold, or will once all of their tokens are computed.
size_t Admission::demand() const {
  size_t cells = cache_.busyCells();
  for (const Request* request : running_) cells += cellsToAdd(*request);
  return cells;
}

bool Admission::hasRoomFor(const Request& request) const {
  if (running_.empty()) return true;
  size_t sequences = request.sequences.size();
  for (const Request* other : running_) sequences += other->sequences.size();
  if (sequences > cache_.slots().size()) return false;
  const size_t others = demand();
  // The engine can fill up sooner than we count, so a preempted request waits for demand to fall.
  if (request.preemptedAtDemand && others >= *request.preemptedAtDemand) return false;
  return others + cellsToAdd(request) + (kHeadroom * sequences) <= cache_.memory().capacity();
}

void Admission::acceptOfferedTurns() {
  for (Request* request : std::vector(running_)) {
    if (!std::exchange(request->offersTurn, false)) continue;
    if (std::ranges::any_of(waiting_, wantsCompute)) {
      stop(*request);
      waiting_.push_back(request);
    } else {
      // As the newest, it is the first to be preempted.
      std::erase(running_, request);
      running_.push_back(request);
    }
  }
}

void Admission::admit() {
  acceptOfferedTurns();
  while (true) {
    const auto next = std::ranges::find_if(waiting_, wantsCompute);
    if (next == waiting_.end()) return;
    if (hasRoomFor(**next)) {
      (*next)->preemptedAtDemand.reset();
      running_.push_back(*next);
      waiting_.erase(next);
    } else if (!stopPaused()) {
      return;
    }
  }
}

Admission::Relief Admission::makeRoom() {
  if (cache_.evictIdle() || stopPaused()) return Relief::Evicted;
  bool droppedDrafts = false;
  for (Request* request : running_) {
    for (Sequence& sequence : request->sequences) {
      droppedDrafts |= !std::exchange(sequence.draft, {}).empty();
    }
  }
  if (droppedDrafts) return Relief::Evicted;
  if (running_.size() <= 1) return Relief::None;
  // The preempted slots become idle, so the next call evicts them, to RAM if there is room.
  Request& newest = *running_.back();
  stop(newest);
  newest.preemptedAtDemand = demand();
  waiting_.push_front(&newest);
  return Relief::Preempted;
}

}  // namespace llamarunner
