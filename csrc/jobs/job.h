#pragma once

#include "base/call.h"
#include "generated/idl.h"
#include "kernels/wanted_rows.h"
#include "schedule/request.h"
#include "schedule/sequence_memory.h"
#include "speculation/speculator.h"

namespace llamarunner {

class PromptMedia;

// What the engine thread offers a job after a step.
struct StepContext {
  const SequenceMemory& memory;
  DraftBudget drafting;
  Metrics& metrics;
  Clock::time_point started;
  bool isNarrowed = false;          // the rows may lack the likeliest tokens
  std::vector<Speculator*> asking;  // those that wait for the drafter's answer
};

// What a task may use in its turn.
struct Turn {
  std::optional<double> budgetMs;  // none if no stream is waiting
  std::function<bool()> interrupt;
};

// Choosing a token may read a whole row of logits, so a step's jobs do that side by side.
struct DeferredChoice {
  std::function<Token()> choose;    // on any thread
  std::function<void(Token)> then;  // on the engine thread
};

// A call that waits for the state after some of a job's tokens. Dropping it answers it with none.
struct WantedPrefix {
  size_t length;
  size_t mostBytes;
  CallPtr call;
};

// A call that needs compute: the scheduler's request, and what to do with the results. It is built
// on a preparation thread, and from then on only the engine thread, or one that it
// waits for, touches it.
class Job : public Request {
 public:
  Job(CallPtr call, const std::vector<AdapterUse>& lora) : call_(std::move(call)) {
    key.scope = call_->scope();
    for (const AdapterUse& use : lora) key.adapters.emplace_back(use.id, use.scale);
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  const CallPtr& call() const { return call_; }
  bool isFinished() const { return finished_; }
  bool isOverdue() const { return deadline_ && Clock::now() >= *deadline_; }

  // Called with each wanted row of a step's logits, in order of position. `afterStep` follows.
  virtual void onLogits(size_t /*sequence*/, Logits /*logits*/, StepContext& /*step*/) {}
  virtual void afterStep(StepContext& /*step*/) {}
  // Adds the only logits that this decode step needs. False if it may need any token's.
  virtual bool addWanted(const Slice& /*slice*/, WantedRows& /*wanted*/) const { return false; }
  // For a task. Returns how many tokens it computed.
  virtual size_t takeTurn(const Turn& /*turn*/) { return 0; }
  // Ends the job early: its time is up, or the KV cache can never hold it.
  virtual void cutShort(FinishReason /*reason*/) {
    throw engineError("the KV cache has no room for this prompt");
  }
  // Receives a logits processor's result. Every job is called, and checks the ticket.
  virtual void onReturnedLogits(const std::string& /*ticket*/, Logits /*logits*/,
                                Metrics& /*metrics*/) {}
  // Sets `isAheadOfReader`.
  virtual void checkReader() {}

  // Does at once what `deferred` holds.
  void catchUp() {
    if (const auto rest = std::exchange(deferred, std::nullopt)) rest->then(rest->choose());
  }

  void fail(const std::exception& error) { end(failureReply(error)); }

  // Replies wait here until the step's metrics are out, so a caller never sees older ones.
  std::vector<Reply> outbox;
  // What `onLogits` has left undone. The next row waits for it.
  std::optional<DeferredChoice> deferred;
  // Set by `finishElsewhere`.
  std::function<void(Call&)> lastWork;
  // What the first sequence's negative tokens stand for. Null if it has none.
  std::shared_ptr<PromptMedia> media;
  // For the prompt cache on disk: the prefixes to save, and what to add to make each a state file.
  std::vector<WantedPrefix> wantedPrefixes;
  std::function<Bytes(Tokens, Bytes)> encodePrefix;
  // Keeps the state that it started from, for streams that come with it, until its prompt is read.
  std::shared_ptr<const Snapshot> stagedSeed;
  bool isPreprocessing = false;
  bool speculates = false;
  // Counts the call among the streams, for as long as it lives.
  std::shared_ptr<void> countedAsStream;

 protected:
  void send(std::string json) { outbox.push_back({.body = std::move(json), .last = false}); }
  void finish(std::string json, Bytes blob = {}) { end({std::move(json), std::move(blob)}); }

  // Leaves the answer to `work`, which would hold up the streams if this thread ran it.
  void finishElsewhere(std::function<void(Call&)> work) {
    lastWork = std::move(work);
    finished_ = true;
  }

  void setDeadline(Clock::time_point deadline) { deadline_ = deadline; }

  // A sequence that wants the logits after its last token.
  Sequence& addSequence(Tokens tokens) {
    Sequence& sequence = sequences.emplace_back();
    sequence.firstOutput = tokens.size() - 1;
    sequence.tokens = std::move(tokens);
    return sequence;
  }

 private:
  void end(Reply last) {
    outbox.push_back(std::move(last));
    finished_ = true;
  }

  CallPtr call_;
  std::optional<Clock::time_point> deadline_;
  bool finished_ = false;
};

}  // namespace llamarunner
