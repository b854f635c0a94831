#pragma once

#include "jobs/job.h"
#include "runtime/adapters.h"
#include "schedule/prefix_cache.h"
#include "speculation/step_meter.h"

namespace llamarunner {

inline Job& jobOf(Request* request) { return static_cast<Job&>(*request); }

// Runs `work` unless the job has ended. One job's failure is its own.
template <class Work>
void runFor(Job& job, const Work& work) {
  if (job.isFinished()) return;
  try {
    work();
  } catch (const std::exception& error) {
    job.fail(error);
  }
}

// Gives a plan's slices to the model, and its logits to the jobs. Only the engine thread uses it.
class BatchRunner {
 public:
  BatchRunner(const Model& model, const ContextSettings& settings, const ContextOptions& options);

  Context& context() { return context_; }
  Adapters& adapters() { return adapters_; }
  // Each replaces the drafter. `head` is null for the one inside the model's own file.
  void setDraftModel(std::shared_ptr<Drafter> model) { drafter_ = std::move(model); }
  void setDraftHead(std::shared_ptr<const Model> head, const std::string& name);

  // `mustStop` is polled between the graph's nodes.
  Context::Outcome compute(const Plan& plan, const std::function<bool()>& mustStop);
  // Whether that step emptied the KV cache.
  bool hasWiped() const { return hasWiped_; }
  // After the plan has been committed. `streams` is how many may share the next step.
  void deliver(const Plan& plan, PrefixCache& cache, size_t streams, Metrics& metrics,
               Clock::time_point started);

 private:
  // A slice's rows of logits.
  struct Rows {
    const Slice* slice;
    size_t next;  // the position of the first that its job has not had
    int32_t firstInBatch;
    bool endsPrompt;
  };

  void deliverRow(Rows& rows, PrefixCache& cache, StepContext& step);
  void chooseTogether(const std::vector<Job*>& jobs);
  bool hasOverflowed(const Plan& plan, Token computed) const;
  void withDrafter(const std::function<void()>& work);
  WantedRows wantedRows(const Plan& plan);
  bool isMostlyUnwanted(const Plan& plan) const;
  DraftBudget budgetFor(const Job& job, size_t streams);
  void tellHead(const Slice& slice, PrefixCache& cache);
  void answer(std::vector<Speculator*> asking);

  const Model& model_;
  const ContextSettings& settings_;
  const ContextOptions& options_;
  StepMeter meter_;
  Context context_;
  Adapters adapters_{context_};
  FollowerTable table_;
  std::shared_ptr<Drafter> drafter_;
  // Facts about the current step.
  bool hasFollowed_ = false;  // the drafter has seen it
  bool isNarrowed_ = false;
  bool hasWiped_ = false;
};

}  // namespace llamarunner
