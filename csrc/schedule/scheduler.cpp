#include "schedule/scheduler.h"

#include <numeric>

#include "schedule/branch_points.h"

namespace llamarunner {
namespace {

// Changing adapters makes the engine rebuild its graphs, so each set gets several steps in a row.
constexpr size_t kStepsPerAdapterTurn = 16;
// A prompt that is cached whole needs no compute, but sampling for it still takes time.
constexpr size_t kMostRecallsInARow = 4;
// How much of the queue is compared with the prompts that are being read, before each step.
constexpr size_t kQueueLookahead = 32;
// A step with this many tokens takes far longer than copying the slots' running states.
constexpr size_t kLongStep = 32;

Status statusOf(const Request& request, const Sequence& sequence) {
  if (request.isAheadOfReader) return Status::Paused;
  if (!sequence.slot) return Status::Waiting;
  if (sequence.isAtMedia() && sequence.encodedChunk != sequence.chunkStart()) {
    const bool hasPixels = sequence.preprocessedChunk == sequence.chunkStart();
    return hasPixels ? Status::Encoding : Status::Preprocessing;
  }
  const bool isCaughtUp = sequence.remaining() == 1 || sequence.computed == sequence.draftedAt;
  return sequence.isGenerating && isCaughtUp ? Status::Decode : Status::Prefill;
}

bool isDecoding(const Request* request) {
  return statusOf(*request, request->sequences[0]) == Status::Decode;
}

Request* oldestWith(Status status, const std::vector<Request*>& requests) {
  const auto found = std::ranges::find(requests, status, &Request::status);
  return found == requests.end() ? nullptr : *found;
}

// The slots that a step may spoil if it does not finish. To put several sequences' recurrent states
// side by side, the engine moves the states of others.
std::vector<size_t> slotsAtRisk(const Plan& plan, const PrefixCache& cache) {
  std::vector<size_t> slots;
  if (plan.slices.size() > 1 && !cache.memory().canRewind()) {
    slots.resize(cache.slots().size());
    std::iota(slots.begin(), slots.end(), 0);
  } else {
    for (const Slice& slice : plan.slices) slots.push_back(slice.slot);
  }
  return slots;
}

}  // namespace

void Scheduler::add(Request& request) {
  if (request.isTask()) {
    tasks_.push_back(&request);
  } else {
    admission_.add(request);
  }
}

void Scheduler::remove(Request& request) {
  if (request.isTask()) {
    std::erase(tasks_, &request);
  } else {
    admission_.remove(request);
  }
}

// Cuts the slot where it differs from the sequence, or where logits are wanted, if that is sooner.
void Scheduler::align(Sequence& sequence) {
  if (!sequence.slot) return;
  const Tokens& held = cache_.slots()[*sequence.slot].tokens;
  cache_.rewind(*sequence.slot,
                std::min(commonPrefix(held, sequence.tokens), sequence.firstOutput));
  sequence.computed = held.size();
}

// A prompt waits while an older one is computing a prefix that they share.
bool Scheduler::shouldWaitForPrefix(const Request& request, const Sequence& sequence) const {
  if (!request.usesCache || !(cache_.memory().isSeparable() || cache_.keepsCheckpoints()))
    return false;
  size_t promised = 0;
  for (const Request* older : running()) {
    if (older == &request) break;
    if (!older->usesCache || older->key != request.key || older->isAheadOfReader) continue;
    for (const Sequence& other : older->sequences) {
      const size_t common =
          std::min(commonPrefix(other.tokens, sequence.tokens), sequence.firstOutput);
      if (common > other.computed) promised = std::max(promised, common);
    }
  }
  if (promised < kWorthwhile) return false;
  const PrefixSearch search = cache_.search(request, sequence);
  return promised >= std::max(search.inSlots().length, search.inSnapshots().length) + kWorthwhile;
}

// Gives running sequences slots. Stops at one that is cached whole, and returns its slice.
std::optional<Slice> Scheduler::assignSlots() {
  for (Request* request : running()) {
    for (size_t index = 0; index < request->sequences.size(); ++index) {
      Sequence& sequence = request->sequences[index];
      if (sequence.slot || request->isAheadOfReader) continue;
      if (shouldWaitForPrefix(*request, sequence)) continue;
      const size_t divergence =
          cache_.keepsCheckpoints() ? cache_.search(*request, sequence).divergence() : 0;
      const size_t number = sequence.slot.emplace(cache_.acquire(*request, sequence));
      const CacheSlot& slot = cache_.slots()[number];
      sequence.seed.reset();
      sequence.computed = slot.tokens.size();
      if (!sequence.reused) sequence.reused = sequence.computed;
      setBranchPoints(cache_, *request, sequence, divergence);
      if (sequence.remaining() == 0) {
        return Slice{request, index,      number, sequence.computed, {}, sequence.firstOutput,
                     true,    slot.scores};
      }
    }
  }
  return std::nullopt;
}

// An admitted request can share the live slot, but a queued one will need a checkpoint.
void Scheduler::addBranchPointsForWaiters() {
  if (running().empty() || !cache_.memory().needsCheckpoints()) return;
  std::vector<Request*> others = running();
  if (cache_.keepsCheckpoints()) {
    const auto& queue = admission_.waiting();
    std::copy_n(queue.begin(), std::min(queue.size(), kQueueLookahead), std::back_inserter(others));
  }
  for (Request* request : running()) {
    Sequence& sequence = request->sequences[0];
    if (sequence.isGenerating || !sequence.slot || !request->usesCache) continue;
    for (const Request* other : others) {
      if (!other->sequences[0].slot && other->usesCache && other->key == request->key)
        addBranchPointFor(other->sequences[0], sequence);
    }
  }
}

// Saves the running states needed to undo the plan. Returns whether it can be abandoned.
bool Scheduler::prepareUndo(const Plan& plan) {
  if (plan.slices.empty() || cache_.memory().canRewind()) return true;
  size_t tokens = 0;
  for (const Slice& slice : plan.slices) {
    tokens += slice.tokens.size();
    if (slice.hasDraft()) cache_.saveUndoState(slice.slot);
  }
  if (tokens < kLongStep) return false;
  if (!cache_.memory().isSeparable()) return plan.slices.size() == 1;
  for (const size_t slot : slotsAtRisk(plan, cache_)) cache_.saveUndoState(slot);
  return true;
}

Scheduler::Ready Scheduler::readyWith(const AdapterSet& adapters) const {
  Ready ready;
  for (Request* request : running()) {
    if (request->adapterGroup() != adapters) continue;
    for (size_t index = 0; index < request->sequences.size(); ++index) {
      const Sequence& sequence = request->sequences[index];
      if (sequence.status == Status::Decode) ready.decode.push_back({request, index});
      if (sequence.status != Status::Prefill || sequence.remaining() == 0) continue;
      (sequence.isAtMedia() ? ready.media : ready.text).push_back({request, index});
    }
  }
  return ready;
}

Scheduler::Ready Scheduler::nextAdapterGroup() {
  for (const Request* request : running()) {
    if (std::ranges::count(adapterTurns_, request->adapterGroup()) == 0) {
      adapterTurns_.push_back(request->adapterGroup());
    }
  }
  if (stepsWithAdapters_++ >= kStepsPerAdapterTurn && !adapterTurns_.empty()) {
    std::rotate(adapterTurns_.begin(), adapterTurns_.begin() + 1, adapterTurns_.end());
    stepsWithAdapters_ = 0;
  }
  for (; !adapterTurns_.empty(); adapterTurns_.pop_front(), stepsWithAdapters_ = 0) {
    Ready ready = readyWith(adapterTurns_.front());
    if (!ready.decode.empty() || !ready.text.empty() || !ready.media.empty()) return ready;
  }
  return {};
}

Request* Scheduler::nextTask() {
  std::vector<const void*> taken;
  for (const Request* task : tasks_) {
    if (task->isMidway) taken.push_back(task->resource);
  }
  const auto next = std::ranges::find_if(tasks_, [&](const Request* task) {
    return task->isMidway || std::ranges::count(taken, task->resource) == 0;
  });
  if (next == tasks_.end()) return nullptr;
  // Tasks that were skipped stay in front, and get their resource as soon as it is free.
  std::rotate(next, next + 1, tasks_.end());
  return tasks_.back();
}

// Empty if there is no work of that kind.
Plan Scheduler::planBackground(Background kind, const Ready& ready, size_t prefillLimit) {
  if (kind == kTextPrefill && !ready.text.empty()) {
    return {textBatch(ready.decode, ready.text, stepLimit_, prefillLimit)};
  }
  if (kind == kMediaPrefill && !ready.media.empty()) {
    return {{mediaSlice(ready.media[0], prefillLimit)}};
  }
  if (kind == kEncoding) return {.turn = oldestWith(Status::Encoding, running())};
  return {.turn = kind == kTasks ? nextTask() : nullptr};
}

Plan Scheduler::plan(size_t prefillAllowance) {
  for (Request* request : running()) {
    for (Sequence& sequence : request->sequences) {
      align(sequence);
      passBranchPoints(cache_, sequence);
    }
  }
  admission_.admit();
  const bool streamsGoFirst =
      recallsInARow_ >= kMostRecallsInARow && std::ranges::any_of(running(), isDecoding);
  const std::optional<Slice> recalled = streamsGoFirst ? std::nullopt : assignSlots();
  recallsInARow_ = recalled ? recallsInARow_ + 1 : 0;
  for (Request* request : running()) {
    for (Sequence& sequence : request->sequences) sequence.status = statusOf(*request, sequence);
  }
  // A cached prompt gets a step to itself, so that another request's failure cannot fail it.
  if (recalled) return {{*recalled}};

  for (Request* request : running()) {
    for (Sequence& sequence : request->sequences) passBranchPoints(cache_, sequence);
  }
  addBranchPointsForWaiters();
  const Ready ready = nextAdapterGroup();
  const bool holdsUpStreams = oldestWith(Status::Decode, running()) != nullptr;
  const size_t prefillLimit = holdsUpStreams ? std::min(stepLimit_, prefillAllowance) : stepLimit_;
  Plan plan;
  if (ready.decode.empty() || !lastStepSkippedStreams_) {
    for (int tried = 0; tried < kKinds && plan.isEmpty(); ++tried) {
      lastBackground_ = static_cast<Background>((lastBackground_ + 1) % kKinds);
      plan = planBackground(lastBackground_, ready, prefillLimit);
    }
  }
  lastStepSkippedStreams_ = !plan.isEmpty() && lastBackground_ != kTextPrefill;
  if (plan.isEmpty()) plan.slices = textBatch(ready.decode, {}, stepLimit_, 0);
  plan.holdsUpStreams = holdsUpStreams;
  plan.canBeAbandoned = prepareUndo(plan);
  return plan;
}

void Scheduler::commit(const Plan& plan) {
  for (const Slice& slice : plan.slices) {
    Sequence& sequence = slice.request->sequences[slice.sequence];
    cache_.append(slice.slot, slice.tokens);
    sequence.draftedAt = slice.hasDraft() ? std::optional(slice.begin) : std::nullopt;
    sequence.computed = std::min(slice.end(), sequence.tokens.size());
    sequence.firstOutput = std::max(sequence.firstOutput, sequence.computed);
    sequence.draft.resize(slice.end() - sequence.computed);
  }
}

void Scheduler::rollBack(const Plan& plan) {
  for (const size_t slot : slotsAtRisk(plan, cache_)) cache_.rollBack(slot);
}

}  // namespace llamarunner
