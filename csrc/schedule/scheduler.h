// Decides what each step computes: requests in, a plan out. It knows no engine, thread or clock.
//
// Decoding comes first: a stream that is generating gets its next token at least every other step
// that computes.
// All other compute is background work, of four kinds that take turns:
//
//   text prefill    slices of prompts, in the same batch as the streams' tokens
//   media prefill   a slice of a picture's or a sound's embeddings, in a batch of its own
//   encoding        a turn on the projector, for the oldest request that needs one
//   tasks           a turn for the embedding or reranking call that has waited longest
//
// The last three cannot share a batch with the streams, so each is followed by a step that only
// decodes. A stream therefore never waits for more than one piece of background work, and the time
// budget in step_budget.h bounds each piece.
#pragma once

#include "schedule/admission.h"
#include "schedule/batch.h"

namespace llamarunner {

class Scheduler {
 public:
  Scheduler(PrefixCache& cache, size_t stepLimit)
      : cache_(cache), admission_(cache), stepLimit_(stepLimit) {}

  const std::vector<Request*>& running() const { return admission_.running(); }

  // The request has at most as many sequences as there are slots, and lives until it is removed.
  void add(Request& request);
  void remove(Request& request);

  // A plan that holds up streams has at most `prefillAllowance` tokens of prompts. One with slices
  // is followed by `commit`, `rollBack` or `makeRoom`.
  Plan plan(size_t prefillAllowance);
  void commit(const Plan& plan);
  void rollBack(const Plan& plan);
  Admission::Relief makeRoom() { return admission_.makeRoom(); }

 private:
  enum Background : uint8_t { kTextPrefill, kMediaPrefill, kEncoding, kTasks, kKinds };

  // The sequences of one adapter group that could compute now.
  struct Ready {
    std::vector<BatchEntry> decode;
    std::vector<BatchEntry> text;
    std::vector<BatchEntry> media;
  };

  void align(Sequence& sequence);
  bool shouldWaitForPrefix(const Request& request, const Sequence& sequence) const;
  std::optional<Slice> assignSlots();
  void addBranchPointsForWaiters();
  bool prepareUndo(const Plan& plan);
  Ready readyWith(const AdapterSet& adapters) const;
  Ready nextAdapterGroup();
  Request* nextTask();
  Plan planBackground(Background kind, const Ready& ready, size_t prefillLimit);

  PrefixCache& cache_;
  Admission admission_;
  size_t stepLimit_;
  std::deque<Request*> tasks_;  // the longest waiting first
  // Adapter groups in the order of their turns; the first is having its turn.
  std::deque<AdapterSet> adapterTurns_;
  size_t stepsWithAdapters_ = 0;
  size_t recallsInARow_ = 0;
  Background lastBackground_ = kTasks;
  bool lastStepSkippedStreams_ = false;
};

}  // namespace llamarunner
