// The engine thread's loop. Each round takes in what other threads have posted, asks the scheduler
// for a plan, computes it, and then publishes the metrics and the replies, in that order.
#pragma once

#include <list>

#include "base/mailbox.h"
#include "base/thread_pool.h"
#include "runtime/batch_runner.h"
#include "runtime/status_board.h"
#include "schedule/scheduler.h"
#include "schedule/step_budget.h"

namespace llamarunner {

// Work that another thread has for the engine thread. If it throws, the call fails.
struct Handover {
  CallPtr call;
  std::function<void()> work;
};

class Executor {
 public:
  // What it shares with the other threads.
  struct Links {
    const std::atomic<bool>& closing;
    Mailbox<Handover>& inbox;
    StatusBoard& board;
    ThreadPool& helpers;  // for work that needs neither the model's cores nor this thread
  };

  // `batches` is null if the model cannot generate.
  Executor(BatchRunner* batches, const ContextSettings& settings, size_t ramCacheBytes,
           Links links);

  // Returns when the engine closes, with every call that reached it failed.
  void run();
  // Any thread may call this. `work` runs on the engine thread, between two steps.
  void post(CallPtr call, std::function<void()> work);
  // Only work that was given to `post` may call these.
  void add(std::unique_ptr<Job> job);
  void returnLogits(const std::string& ticket, Logits logits);
  // How much of such a prompt would not have to be computed.
  size_t cachedTokens(const Tokens& prompt, const CacheScope& scope) const;

 private:
  // A projector's graph cannot be cut into slices, so it pauses between nodes when its turn is
  // over, and the loop goes on inside that pause. This is the encoding that is paused.
  struct Encoding {
    std::shared_ptr<PromptMedia> media;
    std::optional<double> grantedMs;  // set when the scheduler gives it another turn
  };

  void serve();
  void execute(const Plan& plan);
  void runBatch(const Plan& plan);
  void account(const Plan& plan, double ms);
  void savePrefixes(Job& job);
  void makeRoom();
  void runTask(Job& job, const Plan& plan);
  void startPreprocessing(Job& job);
  void encode(Job& job, double turnMs);
  double awaitEncodingTurn();
  Job* ownerOf(const PromptMedia* media) const;
  void publish();
  void finishElsewhere(Job& job);
  void postMetrics();

  BatchRunner* const batches_;
  const Links links_;
  PrefixCache cache_;
  Scheduler scheduler_;
  StepBudget budget_;
  TokenPacer prefillPacer_;
  std::list<std::unique_ptr<Job>> jobs_;
  std::optional<Encoding> encoding_;
  Metrics totals_;
  double lastBatchMs_ = 0;
  bool mayHaveWork_ = false;
};

}  // namespace llamarunner
