#include "schedule/scheduler.h"

#include <functional>

namespace llamarunner {
namespace {

// Changing adapters makes the engine rebuild its graphs, so each set gets several steps in a row.
constexpr size_t kStepsPerTurn = 16;
// Each row of logits is as large as the vocabulary.
constexpr size_t kOutputsPerPrompt = 64;

struct Candidate {
  Request* request;
  size_t index;
  size_t granted = 0;

  Lane& lane() const { return request->lanes[index]; }
  bool isDecoding() const { return lane().isGenerating && lane().remaining() == 1; }
};

// Hands out the step's tokens, in order of urgency.
void grant(std::vector<Candidate>& candidates, size_t budget, size_t promptAllowance) {
  const auto give = [&](Candidate& candidate, size_t wanted) {
    const size_t count = std::min(wanted, budget);
    candidate.granted += count;
    budget -= count;
  };
  const auto prompts =
      std::stable_partition(candidates.begin(), candidates.end(),
                            [](const Candidate& each) { return each.isDecoding(); });
  const std::span decoding(candidates.begin(), prompts);
  const std::span reading(prompts, candidates.end());
  for (Candidate& each : decoding) give(each, 1);
  for (Candidate& each : decoding) give(each, each.lane().draft.size());
  if (!decoding.empty()) budget = std::min(budget, promptAllowance);

  const auto wanted = [](const Candidate& each) {
    const Lane& lane = each.lane();
    const Token* next = lane.tokens.data() + lane.computed;
    const size_t end = std::min(lane.tokens.size(), lane.firstOutput + kOutputsPerPrompt);
    return static_cast<size_t>(std::find_if(next, lane.tokens.data() + end, isMedia) - next);
  };
  // Short prompts may pass a long one, but never with more than half of the step.
  const size_t reserved = (budget + 1) / 2;
  for (Candidate& each : reading) {
    if (wanted(each) + reserved <= budget) give(each, wanted(each));
  }
  for (Candidate& each : reading) give(each, wanted(each) - each.granted);
}

// Gives the whole step to a lane that is at a chunk of media.
void grantMedia(Candidate& candidate, const std::vector<Candidate>& others, size_t budget,
                size_t promptAllowance) {
  const Lane& lane = candidate.lane();
  if (std::any_of(others.begin(), others.end(), std::mem_fn(&Candidate::isDecoding))) {
    budget = std::min(budget, promptAllowance);
  }
  const size_t left = chunkEnd(lane.tokens, lane.computed) - lane.computed;
  const bool isIndivisible = hasFlag(lane.tokens[lane.computed], kIndivisible);
  candidate.granted = isIndivisible ? left : std::min(left, budget);
}

Slice sliceOf(const Candidate& candidate) {
  const Lane& lane = candidate.lane();
  Tokens tokens;
  for (size_t at = lane.computed; at < lane.computed + candidate.granted; ++at) {
    tokens.push_back(at < lane.tokens.size() ? lane.tokens[at]
                                             : lane.draft[at - lane.tokens.size()]);
  }
  return {candidate.request, candidate.index,  lane.slot.value(),       lane.computed,
          std::move(tokens), lane.firstOutput, !candidate.isDecoding(), nullptr};
}

}  // namespace

void Scheduler::remove(Request& request) {
  if (std::erase(running_, &request) > 0) {
    releaseSlots(request);
    isCrowded_ = false;
  } else {
    std::erase(waiting_, &request);
  }
}

void Scheduler::releaseSlots(Request& request) {
  for (Lane& lane : request.lanes) {
    if (lane.slot) cache_.release(*lane.slot);
    lane.slot.reset();
    lane.computed = 0;
    lane.draft.clear();
  }
}

void Scheduler::admit() {
  size_t lanes = 0;
  for (const Request* request : running_) lanes += request->lanes.size();
  while (!waiting_.empty() && !isCrowded_) {
    lanes += waiting_.front()->lanes.size();
    if (lanes > cache_.slots().size()) return;
    running_.push_back(waiting_.front());
    waiting_.pop_front();
  }
}

std::vector<Request*> Scheduler::nextAdapterGroup() {
  const auto groupOf = [&](const AdapterSet& adapters) {
    std::vector<Request*> group = running_;
    std::erase_if(group, [&](Request* each) {
      return each->isPaused || each->awaitsEncoder() || each->adapters != adapters;
    });
    return group;
  };
  for (const Request* request : running_) {
    if (std::find(turns_.begin(), turns_.end(), request->adapters) == turns_.end()) {
      turns_.push_back(request->adapters);
    }
  }
  if (stepsInTurn_++ >= kStepsPerTurn && !turns_.empty()) {
    std::rotate(turns_.begin(), turns_.begin() + 1, turns_.end());
    stepsInTurn_ = 0;
  }
  for (; !turns_.empty(); turns_.pop_front(), stepsInTurn_ = 0) {
    if (auto group = groupOf(turns_.front()); !group.empty()) return group;
  }
  return {};
}

bool Scheduler::shouldWaitForPrefix(const Request& request, const Lane& lane) const {
  if (!request.usesCache || !cache_.memory().canShare()) return false;
  size_t promised = 0;
  for (const Request* earlier : running_) {
    if (earlier == &request) break;
    if (!earlier->usesCache || earlier->adapters != request.adapters) continue;
    for (const Lane& other : earlier->lanes) {
      const size_t common = std::min(commonPrefix(other.tokens, lane.tokens), lane.firstOutput);
      if (common > other.computed && !earlier->isPaused) promised = std::max(promised, common);
    }
  }
  return promised >= cache_.available(request, lane) + PrefixCache::kWorthwhile;
}

// Drops whatever the slot holds beyond what the lane now has and no longer wants logits for.
void Scheduler::align(Lane& lane) {
  const size_t slot = lane.slot.value();
  const Tokens& held = cache_.slots()[slot].tokens;
  cache_.rewind(slot, std::min(commonPrefix(held, lane.tokens), lane.firstOutput));
  lane.computed = held.size();
}

Plan Scheduler::plan(size_t promptAllowance) {
  admit();
  Plan plan;
  std::vector<Candidate> candidates;
  std::optional<Candidate> media;
  for (Request* request : nextAdapterGroup()) {
    for (size_t index = 0; index < request->lanes.size(); ++index) {
      Lane& lane = request->lanes[index];
      const bool isNew = !lane.slot;
      if (isNew) {
        if (shouldWaitForPrefix(*request, lane)) continue;
        lane.slot = cache_.acquire(*request, lane);
        lane.seed.reset();
      }
      const PrefixCache::Slot& slot = cache_.slots()[*lane.slot];
      if (!lane.reused) lane.reused = slot.tokens.size();
      if (isNew && slot.tokens.size() == lane.tokens.size()) {
        // Nothing to compute. As a step of its own, this cannot fail along with another's work.
        lane.computed = lane.tokens.size();
        return {
            {request, index, *lane.slot, lane.computed, {}, lane.firstOutput, true, slot.scores}};
      }
      align(lane);
      if (!lane.isAtMedia()) {
        if (lane.remaining() > 0) candidates.push_back({request, index});
      } else if (!media && !lane.awaitsEncoder()) {
        media = {request, index};
      }
    }
  }
  mediaHadLastStep_ = media && (candidates.empty() || !mediaHadLastStep_);
  if (media && mediaHadLastStep_) {
    grantMedia(*media, candidates, stepLimit_, promptAllowance);
    return {sliceOf(*media)};
  }
  grant(candidates, stepLimit_, promptAllowance);
  for (const Candidate& candidate : candidates) {
    if (candidate.granted > 0) plan.push_back(sliceOf(candidate));
  }
  return plan;
}

void Scheduler::commit(const Plan& plan) {
  for (const Slice& slice : plan) {
    Lane& lane = slice.request->lanes[slice.lane];
    cache_.append(slice.slot, slice.tokens);
    lane.computed = std::min(slice.end(), lane.tokens.size());
    lane.firstOutput = std::max(lane.firstOutput, lane.computed);
    lane.draft.resize(slice.end() - lane.computed);
  }
}

void Scheduler::rollBack(const Plan& plan) {
  for (const Slice& slice : plan) cache_.rollBack(slice.slot);
}

Scheduler::Relief Scheduler::makeRoom() {
  if (cache_.evictIdle()) return Relief::Evicted;
  bool droppedDrafts = false;
  for (Request* request : running_) {
    for (Lane& lane : request->lanes) droppedDrafts |= !std::exchange(lane.draft, {}).empty();
  }
  if (droppedDrafts) return Relief::Evicted;
  if (running_.size() <= 1) return Relief::None;
  // Its slots become idle, so the next call evicts them, to RAM if there is room.
  releaseSlots(*running_.back());
  waiting_.push_front(running_.back());
  running_.pop_back();
  isCrowded_ = true;
  return Relief::Preempted;
}

}  // namespace llamarunner
