#include "jobs/generation_job.h"

#include <cmath>

namespace llamarunner {
namespace {

// After so many draws have been refused, it is quicker to check the whole vocabulary.
constexpr size_t kMostSingleBans = 16;

std::vector<std::string> stopStrings(const ChatOptions& options) {
  const auto* one = std::get_if<std::string>(&options.stop);
  return one ? std::vector{*one} : std::get<1>(options.stop);
}

bool leavesOneToken(Logits logits) {
  const auto isLeft = [](float logit) { return std::isfinite(logit); };
  const auto first = std::ranges::find_if(logits, isLeft);
  return first != logits.end() && std::none_of(first + 1, logits.end(), isLeft);
}

// Takes the last token off the prompt, if it is text and is wanted, and gives its text in `healed`.
Tokens healedPrompt(Tokens prompt, const Vocabulary& vocabulary, bool isWanted,
                    std::string& healed) {
  if (!isWanted || prompt.size() < 2 || isMedia(prompt.back()) ||
      isMedia(prompt[prompt.size() - 2]) || vocabulary.isControl(prompt.back())) {
    return prompt;
  }
  healed = vocabulary.piece(prompt.back());
  if (!healed.empty()) prompt.pop_back();
  return prompt;
}

}  // namespace

GenerationJob::GenerationJob(CallPtr call, const Vocabulary& vocabulary,
                             const GrammarCompiler& grammars, const GenerationLimits& limits,
                             ChatOptions options, PreparedChat chat, MediaPrompt withMedia,
                             Handoff handoff)
    : Job(std::move(call), options.lora),
      vocabulary_(vocabulary),
      limits_(limits),
      options_(std::move(options)),
      prompt_(healedPrompt(
          withMedia.media ? std::move(withMedia.tokens)
                          : vocabulary.promptTokens(options_.prompt, options_.tokenizationOptions,
                                                    limits.nCtx, "prompt", options_.cachePrompt),
          vocabulary, options_.healPrompt, healed_)),
      stopTokens_(options_.stopTokens.begin(), options_.stopTokens.end()),
      samplers_(vocabulary, options_.samplers, limits.nCtx, withoutMedia(prompt_)),
      answerWithoutTools_(std::move(handoff.answerWithoutTools)),
      steering_(std::make_unique<Steering>(vocabulary, grammars, options_, chat,
                                           answerWithoutTools_ != nullptr)),
      phrases_(options_.bannedPhrases),
      format_(std::move(chat.format)),
      output_(stopStrings(options_), std::move(chat.stops), options_.minIndent,
              format_
                  ? ChatReply::make(vocabulary, format_,
                                    steering_->grammar() ? steering_->grammar()->rules() : nullptr)
                  : nullptr),
      report_(options_, handoff.declined ? handoff.declined->totals : StreamTotals()),
      droppedMessages_(chat.droppedMessages) {
  if (options_.sharesLogits) exchange_.emplace();
  // Now, rather than in a step.
  if (steering_->grammar() && samplers_.readsAllTokens()) vocabulary.trie();
  vocabulary.check(options_.stopTokens, "stopTokens");
  usesCache = options_.cachePrompt;
  media = std::move(withMedia.media);
  Sequence& sequence = addSequence(prompt_);
  if (limits.needsCheckpoints)
    sequence.branchPoints = turnStarts(prompt_, vocabulary, chat.turnMarkers);
  if (options_.guidance) {
    if (limits.context.nSeqMax < 2)
      throw optionError("guidance", "needs context.nSeqMax of 2 or more", {"context.nSeqMax"});
    TokenizationOptions tokenization = options_.tokenizationOptions;
    tokenization.literalSpans.clear();
    addSequence(vocabulary.promptTokens(options_.guidance->negativePrompt, tokenization,
                                        limits.nCtx, "guidance.negativePrompt"));
  } else if (!exchange_ && options_.speculation.value_or(limits.context.speculation)) {
    speculator_.emplace(vocabulary, limits_.context, samplers_);
    speculates = true;
  }

  if (options_.nKeep < 0) options_.nKeep = static_cast<int32_t>(prompt_.size());
  if (options_.nKeep == 0 && prompt_[0] == llama_vocab_bos(vocabulary.get())) options_.nKeep = 1;
  const auto mediaEnd = prompt_.rend() - std::find_if(prompt_.rbegin(), prompt_.rend(), isMedia);
  options_.nKeep = std::max(options_.nKeep, static_cast<int32_t>(mediaEnd));
  if (options_.contextOverflow == ContextOverflow::Shift &&
      options_.nKeep + size_t{2} > limits.nCtx) {
    throw optionError("nKeep",
                      "leaves nothing to shift in the context of " + std::to_string(limits.nCtx));
  }
  if (options_.maxDurationMs) {
    const std::chrono::duration<double, std::milli> duration(*options_.maxDurationMs);
    setDeadline(this->call()->created() + std::chrono::duration_cast<Clock::duration>(duration));
  }
}

void GenerationJob::reportPrompt(bool completed) {
  auto chunk = report_.promptChunk(prompt_, sequences[0], limits_.stepLimit, completed);
  if (!chunk) return;
  if (completed) {
    auto* text = std::get_if<std::string>(&options_.prompt);
    const bool special = options_.deTokenizationOptions.renderSpecialTokens;
    chunk->piece = text ? std::move(*text) : vocabulary_.detokenize(prompt_, special) + healed_;
  }
  send(toJson(*chunk));
}

void GenerationJob::onLogits(size_t sequence, Logits logits, StepContext& step) {
  if (options_.guidance) {
    guidanceLogits_.at(sequence).assign(logits.begin(), logits.end());
    return;
  }
  if (speculator_ && step.drafting.table && !step.isNarrowed)
    draftCheck_.teach(*step.drafting.table, sequences[0], logits);
  if (!draftCheck_.isOver()) generate(logits, logits, step);
}

bool GenerationJob::addWanted(const Slice& slice, WantedRows& wanted) const {
  const bool scoresAll = options_.topLogprobs && !options_.postSamplingLogprobs;
  if (scoresAll || options_.guidance || exchange_) return false;
  if (phrases_.isOn() || isTooShort() || isHealing()) return false;
  const auto guesses = std::span(slice.tokens).subspan(sequences[0].remaining());
  const size_t listed = wanted.listed.size();
  if (steering_->listNext(output_, guesses, wanted.listed)) return true;
  wanted.listed.resize(listed);
  return samplers_.addWanted(guesses, wanted) && steering_->addFilters(output_, guesses, wanted);
}

void GenerationJob::afterStep(StepContext& step) {
  if (!report_.totals.started) report_.totals.started = step.started;
  auto& [positive, negative] = guidanceLogits_;
  if (options_.guidance && !positive.empty() && !negative.empty()) {
    const std::vector<float> guided = guide(positive, negative, options_.guidance->scale);
    generate(positive, guided, step);
    catchUp();
    guidanceLogits_ = {};
  }
  if (isFinished()) return;
  reportPrompt(false);
  proposeDraft(step);
}

void GenerationJob::generate(Logits modelLogits, Logits sampledLogits, StepContext& step) {
  if (!report_.totals.started) report_.totals.started = step.started;
  reportPrompt(true);
  if (const auto reason = steering_->length() == 0 ? reasonToStop() : std::nullopt)
    return end(*reason);
  if (!exchange_) return sample(modelLogits, sampledLogits, step.metrics);
  outbox.push_back(exchange_->lend(modelLogits, sampledLogits, sequences[0].tokens));
}

void GenerationJob::onReturnedLogits(const std::string& ticket, Logits logits, Metrics& metrics) {
  if (!exchange_ || !exchange_->awaits(ticket)) return;
  if (logits.size() != vocabulary_.size())
    throw optionError("logits_processor", "must return a logit for each token");
  sample(exchange_->takeBack(), logits, metrics);
  catchUp();
  draftCheck_ = {};  // no step is under way, so there are no later rows to pass over
}

bool GenerationJob::isTooShort() const {
  return steering_->length() < options_.minTokens && !output_.hasToolCalls();
}

// What the token adds to the output's text at this position.
std::string_view GenerationJob::textOf(Token token, size_t position) const {
  const bool isShown = options_.deTokenizationOptions.renderSpecialTokens ||
                       !vocabulary_.isControl(token) ||
                       (format_ && format_->tokens.contains(token));
  const std::string_view piece = isShown ? std::string_view(vocabulary_.piece(token)) : "";
  return piece.substr(position == 0 ? std::min(healed_.size(), piece.size()) : 0);
}

// Whether the token leads to a banned phrase, which no earlier choice can be blamed for.
bool GenerationJob::isRefused(Token token) const {
  const size_t position = steering_->length();
  return std::ranges::count(phrases_.banned(), token) > 0 ||
         (!endsAt(token) && phrases_.faultOf(textOf(token, position)) == position);
}

// A copy of the logits without the tokens that may not come next. Empty if they all may.
std::vector<float> GenerationJob::withBans(Logits logits) {
  std::vector<float> allowed;
  const auto ban = [&](const auto& tokens) {
    if (allowed.empty() && !tokens.empty()) allowed.assign(logits.begin(), logits.end());
    for (const Token token : tokens) allowed[token] = -INFINITY;
  };
  if (isHealing()) {
    allowed.assign(logits.size(), -INFINITY);
    const Grammar* grammar = steering_->grammar();
    for (Token token = 0; std::cmp_less(token, logits.size()); ++token) {
      if (vocabulary_.piece(token).starts_with(healed_) && !vocabulary_.isControl(token) &&
          (!grammar || grammar->allowsRest(token, textOf(token, 0)))) {
        allowed[token] = logits[token];
      }
    }
  }
  ban(steering_->banned());
  ban(phrases_.banned());
  if (isTooShort()) {
    ban(vocabulary_.generationEnds());
    ban(stopTokens_);
  }
  return allowed;
}

const Candidates& GenerationJob::draw(Logits logits) {
  std::vector<float> allowed = withBans(logits);
  const Grammar* grammar = isHealing() ? nullptr : steering_->grammar();
  const Proposal* proposal = speculator_ ? speculator_->proposal() : nullptr;
  for (size_t tries = 1;; ++tries, proposal = nullptr) {
    const Candidates& drawn =
        samplers_.sample(allowed.empty() ? logits : allowed, grammar, proposal);
    if (!isRefused(drawn.chosen())) return drawn;
    // Infill can put in a token of its own, which no ban removes.
    if (tries > kMostSingleBans)
      throw optionError("bannedPhrases", "bans the token that the samplers put in");
    if (allowed.empty()) allowed.assign(logits.begin(), logits.end());
    allowed[drawn.chosen()] = -INFINITY;
    for (Token token = 0; tries == kMostSingleBans && std::cmp_less(token, logits.size());
         ++token) {
      if (isRefused(token)) allowed[token] = -INFINITY;
    }
  }
}

Token GenerationJob::choose(Logits modelLogits, Logits sampledLogits) {
  const Clock::time_point before = Clock::now();
  samplers_.takeLikeliest(options_.greedyStructure && steering_->isInStructure(output_));
  samplers_.takeForced(exchange_ && leavesOneToken(sampledLogits));
  Candidates forced;
  const std::optional<Token> given = isHealing() ? std::nullopt : steering_->forcedToken();
  if (given && !isRefused(*given)) forced.assignChosen(*given);
  const Candidates& drawn = forced.size() > 0 ? forced : draw(sampledLogits);
  if (report_.timings.samplingMs)
    *report_.timings.samplingMs += milliseconds(Clock::now() - before);
  if (const auto rivals = options_.topLogprobs) {
    report_.unsentLogprobs.push_back(
        options_.postSamplingLogprobs
            ? scoreDraw(vocabulary_, drawn, *rivals)
            : scoreChoice(vocabulary_, modelLogits, drawn.chosen(), *rivals));
  }
  return drawn.chosen();
}

void GenerationJob::sample(Logits modelLogits, Logits sampledLogits, Metrics& metrics) {
  if (!isHealing() &&
      (correct(steering_->followWish(sampledLogits, output_, isAtLastToken())) || leaveDeadEnd())) {
    return;
  }
  deferred = {[=, this] { return choose(modelLogits, sampledLogits); },
              [this, &metrics](Token token) { take(token, metrics); }};
}

// Goes back a token if all that the grammar allows here would lead to a banned phrase.
bool GenerationJob::leaveDeadEnd() {
  const Grammar* grammar = steering_->grammar();
  Tokens listed;
  if (!phrases_.isOn() || !grammar || !grammar->isActive() || !grammar->listNext(listed) ||
      std::ranges::any_of(listed,
                          [&](Token each) { return grammar->allows(each) && !isRefused(each); })) {
    return false;
  }
  const std::optional<size_t> previous = phrases_.previous();
  if (!previous)
    throw optionError("bannedPhrases", "bans all that " + grammar->path() + " allows next",
                      {grammar->path()});
  goBackTo(*previous);
  return true;
}

void GenerationJob::goBackTo(size_t position) {
  const size_t count = steering_->length() - position;
  steering_ = phrases_.goBackTo(position);
  correct({.takeBack = count});
}

void GenerationJob::take(Token token, Metrics& metrics) {
  if (correct(steering_->mend(token, output_, isAtLastToken()))) return;
  if (const auto fault = phrases_.faultOf(endsAt(token) ? "" : textOf(token, steering_->length())))
    return goBackTo(*fault);
  if (speculator_) speculator_->observe(token);
  draftCheck_.check(sequences[0].draft, token, report_.timings, metrics);

  const size_t before = steering_->length();
  const auto reason = addToken(token);
  metrics.generatedTokens += static_cast<int64_t>(steering_->length() - before);
  if (reason) return end(*reason);
  if (auto chunk = output_.release(options_.minOutputBufferSize)) {
    report_.account(*chunk, options_.topLogprobs.has_value());
    send(toJson(*chunk));
  }
}

bool GenerationJob::isAtLastToken() const {
  return std::cmp_equal(steering_->length() + 1, options_.maxGeneratedTokens) ||
         sequences[0].tokens.size() + 1 >= limits_.nCtx;
}

// Applies a correction from Steering. True if the current logits must not be sampled.
bool GenerationJob::correct(const Correction& correction) {
  const bool isStopped = release(correction.show);
  if (isStopped) end(FinishReason::Stop);
  if (correction.takeBack) {
    phrases_.dropFrom(steering_->length());
    if (options_.topLogprobs) report_.unsentLogprobs.resize(steering_->length() - report_.sent);
    for (Sequence& sequence : sequences) {
      // A context shift may have dropped some of them.
      Tokens& tokens = sequence.tokens;
      tokens.resize(tokens.size() - std::min(*correction.takeBack, tokens.size() - 1));
      sequence.firstOutput = tokens.size() - 1;
    }
  }
  if (correction.declines) {
    finishElsewhere(
        [next = std::move(answerWithoutTools_),
         declined = Declined{report_.totals, steering_->callOpenings(), countedAsStream}](
            Call& /*call*/) mutable { next(std::move(declined)); });
  }
  if (!isStopped && !correction.takeBack) return false;
  draftCheck_.stop();
  return true;
}

// Why the stream ends at this token, which is then not output.
std::optional<FinishReason> GenerationJob::endsAt(Token token) const {
  const bool isConstrained = steering_->grammar() && steering_->grammar()->isActive();
  if (vocabulary_.endsGeneration(token) &&
      (options_.stopOnEndOfGenerationTokens || isConstrained)) {
    return FinishReason::Eos;
  }
  return stopTokens_.contains(token) ? std::optional(FinishReason::Stop) : std::nullopt;
}

std::optional<FinishReason> GenerationJob::addToken(Token token) {
  if (const auto reason = endsAt(token)) return reason;
  samplers_.accept(token);
  if (phrases_.isOn()) {
    const Grammar* grammar = steering_->grammar();
    Tokens listed;
    const bool isFree = !grammar || !grammar->isActive() || !grammar->listNext(listed);
    phrases_.add(token, textOf(token, steering_->length()), *steering_, isFree);
  }
  const Tokens cleared = steering_->accept(token, output_, isHealing() ? healed_.size() : 0);
  for (Sequence& sequence : sequences) sequence.append(token);
  return release(cleared) ? FinishReason::Stop : reasonToStop();
}

// Takes the tokens that the steering has cleared. True if the output then has a stop string.
bool GenerationJob::release(const Tokens& tokens) {
  if (tokens.empty()) return false;
  for (const Token token : tokens) steering_->noteShown(token);
  return std::ranges::any_of(phrases_.pass(tokens), [this](Token token) { return show(token); });
}

bool GenerationJob::show(Token token) { return output_.push(token, textOf(token, shown_++)); }

std::optional<FinishReason> GenerationJob::reasonToStop() {
  // Only an end token could follow, so there is no need to ask the model.
  if (steering_->grammar() && steering_->grammar()->isFinished()) return FinishReason::Eos;
  if (std::cmp_equal(steering_->length(), options_.maxGeneratedTokens)) return FinishReason::Length;
  for (Sequence& sequence : sequences) {
    // A prompt that fills the context has its logits already, so it shifts after its first token.
    if (sequence.tokens.size() < limits_.nCtx) continue;
    if (options_.contextOverflow == ContextOverflow::Stop) return FinishReason::Context;
    if (steering_->length() > 0) shiftContext(sequence);
  }
  return std::nullopt;
}

// Drops the older half of the tokens after `nKeep`; the scheduler recomputes the rest. Shifting KV
// cells instead would corrupt streams that share them, alter results, and fail on some models.
void GenerationJob::shiftContext(Sequence& sequence) {
  const auto kept = sequence.tokens.begin() + options_.nKeep;
  sequence.tokens.erase(kept, kept + ((sequence.tokens.end() - kept + 1) / 2));
  sequence.firstOutput = sequence.tokens.size() - 1;
  // The stream may never end, so let others go first now, when most of its cache is lost anyway.
  if (steering_->length() - lengthAtLastOffer_ < limits_.nCtx / 4) return;
  lengthAtLastOffer_ = steering_->length();
  offersTurn = true;
}

void GenerationJob::proposeDraft(StepContext& step) {
  Sequence& sequence = sequences[0];
  // A step that recomputes after a rollback has no draft, or each miss would lengthen the next.
  const bool replays = step.drafting.replays && draftCheck_.accepted() < sequence.draft.size();
  sequence.draft.clear();
  const bool sampledInThisStep = std::exchange(draftCheck_, {}).isOver();
  if (!speculator_ || !sampledInThisStep || !step.memory.isSeparable()) return;
  size_t limit = replays ? 0 : limits_.nCtx - sequence.tokens.size() - 1;
  limit = std::min<size_t>(limit, limits_.context.maxDraftTokens);
  if (options_.maxGeneratedTokens >= 0)
    limit = std::min(limit, options_.maxGeneratedTokens - steering_->length() - 1);
  const size_t last = sequence.tokens.size() - 1;
  DraftRequest request{.slot = sequence.slot.value_or(0),
                       .scope = key.scope,
                       .history = media ? withoutMedia(sequence.tokens) : sequence.tokens,
                       .position = media ? positionAfter(sequence.tokens, last) : last,
                       .limit = limit};
  request.sampled = request.history.size();
  if (speculator_->propose(std::move(request), steering_->grammar(), step.drafting,
                           sequence.draft)) {
    step.asking.push_back(&*speculator_);
  }
}

void GenerationJob::end(FinishReason reason) {
  for (const Token token : phrases_.passAll(steering_->releaseAll())) {
    if (!output_.stopString() && !output_.metCallersStop()) show(token);
  }
  // Some templates end a turn with a stop string of their own. A stop token may cut a call short.
  const bool endedTurn =
      reason == FinishReason::Eos || (output_.stopString() && !output_.metCallersStop());
  ChatResponse chunk =
      output_.flush(endedTurn || (reason == FinishReason::Stop && !output_.hasToolCalls()));
  report_.account(chunk, options_.topLogprobs.has_value());
  chunk.isPhaseCompleted = true;
  if (output_.metCallersStop())
    reason = output_.stopString() ? FinishReason::Stop : FinishReason::Indent;
  chunk.finishReason = endedTurn && output_.hasToolCalls() ? FinishReason::ToolCalls : reason;
  chunk.stopString = output_.stopString();
  chunk.usage = report_.totals.usage;
  if (droppedMessages_ > 0) chunk.droppedMessages = static_cast<int32_t>(droppedMessages_);
  if (!limits_.context.noPerf) chunk.timings = report_.finalTimings(call()->created());
  finish(toJson(chunk));
}

void GenerationJob::cutShort(FinishReason reason) {
  reportPrompt(true);
  end(reason);
}

// Backpressure. The context bounds a stream's unread chunks, unless it shifts. A pause may cost the
// stream its slot, so it resumes only once the reader is halfway caught up.
void GenerationJob::checkReader() {
  if (exchange_) {
    isAheadOfReader = exchange_->isOverdue();
  } else if (options_.contextOverflow == ContextOverflow::Shift) {
    isAheadOfReader = call()->unreadReplies() > (isAheadOfReader ? limits_.nCtx / 2 : limits_.nCtx);
  }
}

}  // namespace llamarunner
