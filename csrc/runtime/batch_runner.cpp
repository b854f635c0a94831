#include "runtime/batch_runner.h"

#include <cmath>

#include "base/log.h"
#include "media/prompt_media.h"
#include "speculation/draft_head.h"

namespace llamarunner {
namespace {

// A smaller model's steps are so short that their times are mostly noise.
constexpr uint64_t kSmallestTimedModel = 16 << 20;

// The estimate that is used until steps have been timed. With the engine's kernels, an extra token
// costs relatively more as the weights shrink.
StepCost assumedCostOf(const Model& model) {
  if (!model.gpus().empty()) return {.eachToken = 0.1};
  if (model.mostlyUsesOwnKernels()) return {.eachToken = 0.2, .overlapsMemory = true};
  const double bitsPerWeight = 8 * static_cast<double>(llama_model_size(model.get())) /
                               static_cast<double>(llama_model_n_params(model.get()));
  return {.eachToken = std::clamp(2.2 / bitsPerWeight, 0.2, 0.6)};
}

}  // namespace

BatchRunner::BatchRunner(const Model& model, const ContextSettings& settings,
                         const ContextOptions& options)
    : model_(model),
      settings_(settings),
      options_(options),
      meter_(assumedCostOf(model)),
      context_(model, settings) {
  if (model.hasOwnHead()) setDraftHead(nullptr, "the model's own draft head");
}

void BatchRunner::setDraftHead(std::shared_ptr<const Model> head, const std::string& name) {
  DraftHead::check(head ? *head : model_, context_, name);
  const QuietLog quiet;  // the engine tells of routine choices as warnings
  drafter_.reset();      // first, as a head resets the context's outputs when it goes
  drafter_ = std::make_shared<DraftHead>(std::move(head), model_, context_, settings_, options_);
}

Context::Outcome BatchRunner::compute(const Plan& plan, const std::function<bool()>& mustStop) {
  const Slice& first = plan.slices[0];
  hasFollowed_ = isNarrowed_ = hasWiped_ = false;
  if (first.tokens.empty()) return Context::Outcome::Done;
  const bool hasAdapters = adapters_.applyTo(plan);

  const auto interrupt = [&] {
    return mustStop() || (plan.canBeAbandoned && isMostlyUnwanted(plan));
  };
  if (isMedia(first.tokens[0])) {
    const size_t row = first.begin - first.request->sequences[0].chunkStart();
    return jobOf(first.request)
        .media->feed(context_, first.slot, row, first.tokens.size(), interrupt);
  }
  context_.clearBatch();
  for (const Slice& slice : plan.slices) {
    const Tokens& tokens = slice.request->sequences[slice.sequence].tokens;
    size_t position = jobOf(slice.request).media ? positionAfter(tokens, slice.begin) : slice.begin;
    for (size_t at = slice.begin; at < slice.end(); ++at) {
      const bool isChecked = hasAdapters && at + 1 == slice.end();
      context_.add(slice.slot, slice.tokens[at - slice.begin], position++,
                   at >= slice.firstOutput || isChecked);
    }
  }
  const WantedRows wanted = wantedRows(plan);
  isNarrowed_ = wanted.best == 0 && !wanted.listed.empty();
  const Clock::time_point started = Clock::now();
  const Context::Outcome outcome = context_.process(interrupt, wanted);
  if (outcome == Context::Outcome::Done && hasAdapters &&
      (context_.mix().hasLostTrack() || hasOverflowed(plan, isNarrowed_ ? wanted.listed[0] : 0))) {
    // An adapter's NaN must leave the shared cache before any other stream's step.
    context_.wipe();
    hasWiped_ = true;
    if (adapters_.separate(plan)) return Context::Outcome::Interrupted;
    throw modelError("the model computed NaN: an adapter is damaged, or its scale is too large");
  }
  if (outcome == Context::Outcome::Done && plan.slices.size() == 1 && !first.isPrefill &&
      !isNarrowed_ && llama_model_size(model_.get()) >= kSmallestTimedModel) {
    meter_.record(first.tokens.size(), milliseconds(Clock::now() - started));
  } else {
    meter_.skip();
  }
  const auto speculates = [](const Slice& slice) { return jobOf(slice.request).speculates; };
  hasFollowed_ =
      drafter_ && outcome == Context::Outcome::Done && std::ranges::any_of(plan.slices, speculates);
  if (hasFollowed_) withDrafter([&] { drafter_->follow(plan); });
  return outcome;
}

bool BatchRunner::hasOverflowed(const Plan& plan, Token computed) const {
  int32_t row = -1;
  for (const Slice& slice : plan.slices) {
    const Logits logits = context_.logits(row += static_cast<int32_t>(slice.tokens.size()));
    // The K types of weight round a NaN input to zero.
    const bool isBlank = !isNarrowed_ && std::ranges::all_of(logits, std::logical_not());
    if (isBlank || std::isnan(logits[computed])) return true;
  }
  return false;
}

// A damaged drafter fails the streams that meet it, and no later ones.
void BatchRunner::withDrafter(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() != std::string_view("invalid-model")) throw;
    drafter_.reset();
    throw modelError(std::string("the draft model failed, and was unloaded: ") + error.what());
  }
}

// One list serves all rows of a step.
WantedRows BatchRunner::wantedRows(const Plan& plan) {
  if (!context_.head().canNarrow()) return {};
  WantedRows wanted;
  try {
    for (const Slice& slice : plan.slices) {
      // The cache keeps the logits after a prompt, for any later request.
      if (slice.isPrefill ? slice.firstOutput < slice.end()
                          : !jobOf(slice.request).addWanted(slice, wanted)) {
        return {};
      }
    }
  } catch (const Error&) {
    return {};  // if the grammar is at fault, its own job will find out
  }
  if (wanted.best > 0) wanted.best = std::max(wanted.best, FollowerTable::kFollowers);
  return wanted;
}

DraftBudget BatchRunner::budgetFor(const Job& job, size_t streams) {
  // After a prompt that came whole from the cache, a head has no hidden state to start from.
  const bool canAsk = drafter_ && (hasFollowed_ || drafter_->chainLength() == 0);
  return {streams, meter_.cost(), canAsk ? drafter_.get() : nullptr,
          job.usesCache ? std::optional(table_.of(job.key.scope)) : std::nullopt,
          !context_.canRewind()};
}

// Tells the draft head how many guesses were right. Call after the job has sampled.
void BatchRunner::tellHead(const Slice& slice, PrefixCache& cache) {
  const Sequence& sequence = slice.request->sequences[slice.sequence];
  if (!hasFollowed_ || drafter_->chainLength() == 0 || !sequence.draftedAt) return;
  const size_t right = commonPrefix(cache.slots()[slice.slot].tokens, sequence.tokens);
  if (right > slice.begin) drafter_->accept(slice.slot, right - slice.begin - 1);
  // A head may read the model's own cache, where the wrong guesses still are.
  if (context_.canRewind()) cache.rewind(slice.slot, std::min(right, sequence.firstOutput));
}

// Each round is one batch of the drafter's, for all streams that want a further guess.
void BatchRunner::answer(std::vector<Speculator*> asking) {
  while (!asking.empty()) {
    std::vector<DraftRequest*> requests;
    requests.reserve(asking.size());
    for (Speculator* each : asking) requests.push_back(&each->request());
    drafter_->guess(requests);
    std::erase_if(asking, [](Speculator* each) { return !each->resume(); });
  }
}

// An interrupted step is lost for every job in it, so it pays only when most of it is unwanted.
bool BatchRunner::isMostlyUnwanted(const Plan& plan) const {
  size_t wanted = 0;
  size_t unwanted = 0;
  for (const Slice& slice : plan.slices) {
    const Job& job = jobOf(slice.request);
    const bool isGone = job.call()->isCancelled() || (slice.isPrefill && job.isOverdue());
    (isGone ? unwanted : wanted) += slice.tokens.size();
  }
  return unwanted > wanted;
}

void BatchRunner::deliverRow(Rows& rows, PrefixCache& cache, StepContext& step) {
  const Slice& slice = *rows.slice;
  const size_t at = rows.next++;
  const auto row = rows.firstInBatch + static_cast<int32_t>(at - slice.begin);
  const Logits logits = slice.recalled ? Logits(*slice.recalled) : context_.logits(row);
  if (rows.endsPrompt && rows.next == slice.end()) cache.remember(slice.slot, logits);
  jobOf(slice.request).onLogits(slice.sequence, logits, step);
}

void BatchRunner::chooseTogether(const std::vector<Job*>& jobs) {
  Tokens chosen(jobs.size());
  context_.runOnThreads(jobs.size(), [&](size_t at) {
    runFor(*jobs[at], [&] { chosen[at] = jobs[at]->deferred->choose(); });
  });
  for (size_t at = 0; at < jobs.size(); ++at) {
    const auto choice = std::exchange(jobs[at]->deferred, std::nullopt);
    runFor(*jobs[at], [&] { choice->then(chosen[at]); });
  }
}

void BatchRunner::deliver(const Plan& plan, PrefixCache& cache, size_t streams, Metrics& metrics,
                          Clock::time_point started) {
  StepContext step{context_, {}, metrics, started, isNarrowed_};
  std::vector<Rows> unread;
  int32_t firstRow = 0;
  for (const Slice& slice : plan.slices) {
    const Sequence& sequence = slice.request->sequences[slice.sequence];
    const bool endsPrompt = !sequence.isGenerating && slice.end() == sequence.tokens.size();
    if (endsPrompt && slice.sequence == 0)
      metrics.cachedTokens += static_cast<int64_t>(sequence.reused.value_or(0));
    unread.push_back({&slice, std::max(slice.firstOutput, slice.recalled ? 0 : slice.begin),
                      firstRow, endsPrompt});
    firstRow += static_cast<int32_t>(slice.tokens.size());
  }
  // A round gives each job its rows up to the first from which it has to choose a token.
  for (std::vector<Job*> choosing;; choosing.clear()) {
    for (Rows& rows : unread) {
      Job& job = jobOf(rows.slice->request);
      step.drafting = budgetFor(job, streams);
      while (rows.next < rows.slice->end() && !job.isFinished() && !job.deferred)
        runFor(job, [&] { deliverRow(rows, cache, step); });
      if (job.deferred) choosing.push_back(&job);
    }
    if (choosing.empty()) break;
    chooseTogether(choosing);
  }
  // After all rows are read, because a job may have two sequences.
  for (const Slice& slice : plan.slices) {
    Job& job = jobOf(slice.request);
    step.drafting = budgetFor(job, streams);
    runFor(job, [&] {
      tellHead(slice, cache);
      job.afterStep(step);
    });
  }
  withDrafter([&] { answer(std::move(step.asking)); });
}

}  // namespace llamarunner
