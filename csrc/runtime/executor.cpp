#include "runtime/executor.h"

#include "base/log.h"
#include "media/prompt_media.h"

namespace llamarunner {
namespace {

using namespace std::chrono_literals;

// Nothing wakes the thread when a paused job's reader catches up, or a waiting job is cancelled.
constexpr auto kPollInterval = 10ms;
// An encoding's turn while no stream is waiting, unless prompts take longer ones.
constexpr double kUnhurriedTurnMs = 100;

// Which of the prompt's chunks of media the sequence is at.
size_t chunkNumber(const Sequence& sequence) {
  return std::ranges::count_if(std::span(sequence.tokens).first(sequence.chunkStart()),
                               [](Token token) { return hasFlag(token, kEndsChunk); });
}

}  // namespace

Executor::Executor(BatchRunner* batches, const ContextSettings& settings, size_t ramCacheBytes,
                   Links links)
    : batches_(batches),
      links_(links),
      cache_(batches ? &batches->context() : nullptr, batches ? settings.params.n_seq_max : 0,
             ramCacheBytes),
      scheduler_(cache_, settings.stepLimit) {
  postMetrics();
}

void Executor::post(CallPtr call, std::function<void()> work) {
  links_.board.setHasWork(true);
  if (!links_.inbox.post({std::move(call), std::move(work)})) throw closedError();
}

void Executor::add(std::unique_ptr<Job> job) {
  if (!job->isTask()) batches_->adapters().resolve(*job);
  scheduler_.add(*job);
  jobs_.push_back(std::move(job));
}

void Executor::returnLogits(const std::string& ticket, Logits logits) {
  for (const auto& job : jobs_)
    runFor(*job, [&] { job->onReturnedLogits(ticket, logits, totals_); });
}

size_t Executor::cachedTokens(const Tokens& prompt, const CacheScope& scope) const {
  const Request request{.key = {scope}};
  const Sequence sequence{.tokens = prompt, .firstOutput = prompt.size() - 1};
  const PrefixSearch search = cache_.search(request, sequence);
  return std::max(search.inSlots().length, search.inSnapshots().length);
}

void Executor::run() {
  while (!links_.closing) serve();
  links_.inbox.close();
  for (const Handover& handover : links_.inbox.take()) handover.call->fail(closedError());
  for (const auto& job : jobs_) job->fail(closedError());
  publish();
}

void Executor::serve() {
  std::optional<std::chrono::milliseconds> patience;
  if (!jobs_.empty()) patience = mayHaveWork_ || encoding_ ? 0ms : kPollInterval;
  const bool hasIdleWork = batches_ && batches_->context().head().isSketching();
  if (hasIdleWork) patience = 0ms;
  for (const Handover& handover : links_.inbox.take(patience)) {
    if (!handover.call->isCancelled()) guarded(*handover.call, handover.work);
  }
  publish();
  try {
    const Plan plan = scheduler_.plan(prefillPacer_.allowance(budget_.milliseconds()));
    mayHaveWork_ = !plan.isEmpty();
    postMetrics();
    for (Request* request : scheduler_.running()) {
      if (request->status() == Status::Preprocessing) startPreprocessing(jobOf(request));
    }
    if (!plan.isEmpty()) {
      execute(plan);
    } else if (hasIdleWork) {
      batches_->context().head().sketchSome();
    }
  } catch (const std::exception& error) {
    for (const auto& job : jobs_) job->fail(error);
  }
  publish();
}

void Executor::execute(const Plan& plan) {
  if (!plan.turn) return runBatch(plan);
  Job& job = jobOf(plan.turn);
  if (job.isTask()) return runTask(job, plan);
  const double turnMs =
      plan.holdsUpStreams ? budget_.milliseconds() : std::max(kUnhurriedTurnMs, lastBatchMs_);
  if (encoding_) {
    encoding_->grantedMs = turnMs;
  } else {
    encode(job, turnMs);
  }
}

// Call between steps.
void Executor::savePrefixes(Job& job) {
  const Sequence& sequence = job.sequences[0];
  if (sequence.isGenerating) job.stagedSeed.reset();
  if (job.wantedPrefixes.empty() || !sequence.slot) return;
  const Tokens& held = cache_.slots()[*sequence.slot].tokens;
  std::erase_if(job.wantedPrefixes, [&](const WantedPrefix& wanted) {
    if (wanted.length != held.size()) return wanted.length < held.size();
    guarded(*wanted.call, [&] {
      if (cache_.memory().savedSize(*sequence.slot) > wanted.mostBytes) return;
      links_.helpers.post([call = wanted.call, encode = job.encodePrefix, tokens = held,
                           saved = cache_.memory().save(*sequence.slot, {})]() mutable {
        guarded(*call, [&] { call->finish("null", encode(std::move(tokens), std::move(saved))); });
      });
    });
    return true;
  });
}

void Executor::runBatch(const Plan& plan) {
  // Before the step, so that the copy comes after a stream's first token.
  for (const Slice& slice : plan.slices) savePrefixes(jobOf(slice.request));
  const Clock::time_point started = Clock::now();
  Context::Outcome outcome = Context::Outcome::Interrupted;
  bool hasFailed = false;
  try {
    outcome = batches_->compute(plan, [this] {
      links_.board.noteProgress();
      return links_.closing.load(std::memory_order_relaxed);
    });
  } catch (const std::exception& error) {
    for (const Slice& slice : plan.slices) jobOf(slice.request).fail(error);
    hasFailed = true;
  }
  // A failure may have cost every slot its cells.
  for (size_t slot = 0; (hasFailed || batches_->hasWiped()) && slot < cache_.slots().size();
       ++slot) {
    if (batches_->context().length(slot) == 0) cache_.rewind(slot, 0);
  }
  if (outcome == Context::Outcome::NoRoom) return makeRoom();
  if (outcome == Context::Outcome::Interrupted) return scheduler_.rollBack(plan);
  scheduler_.commit(plan);
  batches_->deliver(plan, cache_, scheduler_.running().size(), totals_, started);
  account(plan, milliseconds(Clock::now() - started));
  links_.board.noteProgress();
}

void Executor::account(const Plan& plan, double ms) {
  size_t prefillTokens = 0;
  size_t decodeTokens = 0;
  for (const Slice& slice : plan.slices)
    (slice.isPrefill ? prefillTokens : decodeTokens) += slice.tokens.size();
  if (prefillTokens + decodeTokens == 0) return;
  if (prefillTokens == 0) {
    budget_.recordDecode(ms);
    prefillPacer_.relax();
  } else if (plan.holdsUpStreams) {
    prefillPacer_.record(prefillTokens,
                         decodeTokens > 0 ? std::max(ms - budget_.decodeMs(), ms / 2) : ms);
  }
  const double prefillMs =
      ms * static_cast<double>(prefillTokens) / static_cast<double>(prefillTokens + decodeTokens);
  lastBatchMs_ = ms;
  totals_.promptMs += prefillMs;
  totals_.generationMs += ms - prefillMs;
  totals_.promptTokens += static_cast<int64_t>(prefillTokens);
  totals_.sequenceSteps += std::ssize(plan.slices);
  ++totals_.steps;
}

void Executor::makeRoom() {
  const Admission::Relief relief = scheduler_.makeRoom();
  if (relief == Admission::Relief::Preempted) ++totals_.preemptions;
  if (relief != Admission::Relief::None) return;
  Job& job = jobOf(scheduler_.running().front());
  runFor(job, [&] { job.cutShort(FinishReason::Context); });
}

void Executor::runTask(Job& job, const Plan& plan) {
  Turn turn{.interrupt = [&] {
    links_.board.noteProgress();
    return links_.closing.load(std::memory_order_relaxed) || job.call()->isCancelled();
  }};
  if (plan.holdsUpStreams) turn.budgetMs = budget_.milliseconds();
  const Clock::time_point started = Clock::now();
  runFor(job, [&] { totals_.promptTokens += static_cast<int64_t>(job.takeTurn(turn)); });
  lastBatchMs_ = milliseconds(Clock::now() - started);
  totals_.promptMs += lastBatchMs_;
  ++totals_.steps;
  links_.board.noteProgress();
}

Job* Executor::ownerOf(const PromptMedia* media) const {
  const auto found =
      std::ranges::find_if(jobs_, [&](const auto& job) { return job->media.get() == media; });
  return found == jobs_.end() ? nullptr : found->get();
}

// Unpacking and resizing a file cannot be paused, but take only one core.
void Executor::startPreprocessing(Job& job) {
  // A paused encoding that has lost its place still uses the object until it unwinds.
  if (job.isPreprocessing || (encoding_ && encoding_->media == job.media)) return;
  Sequence& sequence = job.sequences[0];
  const size_t start = sequence.chunkStart();
  const size_t number = chunkNumber(sequence);
  sequence.preprocessedChunk.reset();
  if (job.media->isPreprocessed(number)) {
    sequence.preprocessedChunk = start;
    mayHaveWork_ = true;
    return;
  }
  job.isPreprocessing = true;
  links_.helpers.post([this, call = job.call(), media = job.media, start, number] {
    std::optional<Reply> failure;
    try {
      if (!call->isCancelled() && !links_.closing) media->preprocess(number);
    } catch (const std::exception& error) {
      failure = failureReply(error);
    }
    links_.inbox.post({call, [this, media, start, failure] {
                         Job* owner = ownerOf(media.get());
                         if (!owner) return;
                         owner->isPreprocessing = false;
                         owner->sequences[0].preprocessedChunk = start;
                         if (failure) owner->fail(failure->error.value());
                       }});
  });
}

// Runs the loop until the scheduler gives the paused encoding another turn, and returns that
// turn's length. Negative if the encoding is no longer wanted.
double Executor::awaitEncodingTurn() {
  Encoding& encoding = encoding_.value();
  while (true) {
    const Job* owner = ownerOf(encoding.media.get());
    if (links_.closing || !owner || owner->status() != Status::Encoding) return -1;
    if (const auto granted = std::exchange(encoding.grantedMs, std::nullopt)) return *granted;
    serve();
  }
}

void Executor::encode(Job& job, double turnMs) {
  Sequence& sequence = job.sequences[0];
  const size_t start = sequence.chunkStart();
  const size_t number = chunkNumber(sequence);
  const size_t position = positionAfter(sequence.tokens, start);
  sequence.encodedChunk.reset();
  // From here on the job may end in any pause.
  const std::shared_ptr<PromptMedia> media = job.media;
  const CallPtr call = job.call();
  encoding_ = Encoding{media};

  Clock::time_point turnStarted = Clock::now();
  Clock::time_point nodeStarted = turnStarted;
  double longestNodeMs = 0;
  const auto proceed = [&] {
    links_.board.noteProgress();
    const Clock::time_point now = Clock::now();
    longestNodeMs = std::max(longestNodeMs, milliseconds(now - std::exchange(nodeStarted, now)));
    const double spent = milliseconds(now - turnStarted);
    if (spent + longestNodeMs < turnMs && !call->isCancelled()) return true;
    totals_.promptMs += spent;
    turnMs = awaitEncodingTurn();
    turnStarted = nodeStarted = Clock::now();
    return turnMs >= 0;
  };
  bool isDone = false;
  try {
    isDone = media->encode(number, position, proceed);
  } catch (const std::exception& error) {
    if (Job* owner = ownerOf(media.get())) owner->fail(error);
  }
  totals_.promptMs += milliseconds(Clock::now() - turnStarted);
  encoding_.reset();
  mayHaveWork_ = true;
  if (Job* owner = ownerOf(media.get())) {
    owner->sequences[0].preprocessedChunk.reset();
    if (isDone) owner->sequences[0].encodedChunk = start;
  }
}

void Executor::finishElsewhere(Job& job) {
  guarded(*job.call(), [&] {
    links_.helpers.post([call = job.call(), work = std::move(job.lastWork)] {
      guarded(*call, [&] { work(*call); });
    });
  });
}

// Removes the jobs that have ended, and sends what the jobs have to say.
void Executor::publish() {
  std::vector<std::pair<CallPtr, std::vector<Reply>>> mail;
  std::list<std::unique_ptr<Job>> ended;
  bool hasWork = false;
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto place = next++;
    Job& job = **place;
    if (job.isOverdue()) runFor(job, [&] { job.cutShort(FinishReason::Time); });
    if (!job.outbox.empty()) mail.emplace_back(job.call(), std::exchange(job.outbox, {}));
    if (job.isFinished() || job.call()->isCancelled()) {
      if (!job.isTask() && !links_.closing) savePrefixes(job);
      scheduler_.remove(job);
      job.countedAsStream.reset();
      ended.splice(ended.end(), jobs_, place);
    } else {
      job.checkReader();
      hasWork |= !job.isAheadOfReader;
    }
  }
  if (jobs_.empty() && !ended.empty()) {
    for (const std::string& fault : cache_.audit()) logError("the KV cache was repaired: " + fault);
  }
  links_.board.setHasWork(hasWork);
  if (!mail.empty() || !ended.empty()) postMetrics();

  for (auto& [call, replies] : mail) {
    for (Reply& reply : replies) call->push(std::move(reply));
  }
  for (const auto& job : ended) {
    if (job->lastWork) finishElsewhere(*job);
  }
}

void Executor::postMetrics() {
  Metrics now = totals_;
  std::vector<StatusBoard::Running> running;
  for (Request* request : scheduler_.running()) {
    running.push_back({jobOf(request).call(), {}});
    for (const Sequence& sequence : request->sequences) {
      if (sequence.slot) running.back().slots.push_back(*sequence.slot);
    }
  }
  now.ramCacheBytes = static_cast<int64_t>(cache_.ramBytes());
  for (const auto& slot : cache_.slots()) {
    now.slots.push_back({false, static_cast<int32_t>(slot.tokens.size())});
  }
  links_.board.setMetrics(std::move(now), std::move(running));
}

}  // namespace llamarunner
