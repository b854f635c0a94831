#include "jobs/generation_job.h"

namespace llamarunner {
namespace {

std::vector<std::string> stopStrings(const ChatOptions& options) {
  const auto* one = std::get_if<std::string>(&options.stop);
  return one ? std::vector{*one} : std::get<1>(options.stop);
}

// A tokenizer might put a space first.
std::deque<Token> byteByByte(const Vocabulary& vocabulary, std::string_view text) {
  std::deque<Token> tokens;
  const auto pieceOf = [&](Token token) { return std::string_view(vocabulary.piece(token)); };
  const auto& sorted = vocabulary.sortedByPiece();
  for (size_t at = 0; at < text.size(); ++at) {
    const auto found = std::ranges::lower_bound(sorted, text.substr(at, 1), {}, pieceOf);
    if (found != sorted.end() && pieceOf(*found) == text.substr(at, 1)) tokens.push_back(*found);
  }
  return tokens;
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
      prompt_(withMedia.media
                  ? std::move(withMedia.tokens)
                  : vocabulary.promptTokens(options_.prompt, options_.tokenizationOptions,
                                            limits.nCtx, "prompt", options_.cachePrompt)),
      stopTokens_(options_.stopTokens.begin(), options_.stopTokens.end()),
      samplers_(vocabulary, options_.samplers, limits.nCtx, withoutMedia(prompt_)),
      grammar_(chat.grammar ? grammars.compile(std::move(*chat.grammar))
                            : grammars.requestedBy(options_)),
      held_(vocabulary, std::move(chat.falseStarts)),
      answerWithoutTools_(std::move(handoff.answerWithoutTools)),
      format_(std::move(chat.format)),
      output_(stopStrings(options_), std::move(chat.stops), options_.minIndent,
              format_ ? std::make_unique<ChatReply>(vocabulary, format_,
                                                    grammar_ ? grammar_->rules() : nullptr)
                      : nullptr),
      droppedMessages_(chat.droppedMessages) {
  if (options_.sharesLogits) exchange_.emplace();
  if (chat.answerGrammar) answerGrammar_.emplace(grammars.compile(std::move(*chat.answerGrammar)));
  if (const auto& declined = handoff.declined) {
    usage_ = declined->usage;
    started_ = declined->started;
    promptRead_ = declined->promptRead;
  }
  if (format_) {
    reasoningLeft_ = chat.reasoningBudget;
    reasoning_ = format_->reasoning;
    reasoning_.follow(format_->prefill);
  }
  vocabulary.check(options_.stopTokens, "stopTokens");
  usesCache = options_.cachePrompt;
  isRepeatable = samplers_.isGreedyOrSeeded();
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
  const auto& stages = options_.samplers;
  if (std::none_of(stages.begin(), stages.end(), [](const auto& stage) { return stage.noPerf; })) {
    timings_.samplingMs = 0;
  }
}

void GenerationJob::reportPrompt(bool completed) {
  if (promptRead_) return;
  // Guidance may leave this sequence complete while the other is still being read.
  const size_t reached =
      completed ? prompt_.size() : std::min(sequences[0].computed, prompt_.size() - 1);
  const size_t computedSince =
      reached - std::min(reached, std::max(reportedPrompt_, sequences[0].reused.value_or(0)));
  if (!completed && computedSince < limits_.stepLimit) return;

  ChatResponse chunk;
  chunk.phase = ChatPhase::Prompt;
  chunk.isPhaseCompleted = completed;
  chunk.progress = {static_cast<int32_t>(prompt_.size()),
                    static_cast<int32_t>(sequences[0].reused.value_or(0))};
  chunk.tokens.assign(prompt_.data() + std::exchange(reportedPrompt_, reached),
                      prompt_.data() + reached);
  std::replace_if(chunk.tokens.begin(), chunk.tokens.end(), isMedia, -1);
  if (completed) {
    auto* text = std::get_if<std::string>(&options_.prompt);
    const bool special = options_.deTokenizationOptions.renderSpecialTokens;
    chunk.piece = text ? std::move(*text) : vocabulary_.detokenize(prompt_, special);
    promptRead_ = Clock::now();
    usage_.promptTokens = static_cast<int32_t>(prompt_.size());
    usage_.cachedTokens = static_cast<int32_t>(sequences[0].reused.value_or(0));
  }
  send(toJson(chunk));
}

void GenerationJob::onLogits(size_t sequence, Logits logits, StepContext& step) {
  if (options_.guidance) {
    guidanceLogits_.at(sequence).assign(logits.begin(), logits.end());
    return;
  }
  if (speculator_ && step.drafting.table && !step.isNarrowed) teach(*step.drafting.table, logits);
  if (!draftFailed_) generate(logits, logits, step);
}

bool GenerationJob::listWantedTokens(const Slice& slice, Tokens& tokens) const {
  const bool readsAll = options_.topLogprobs || options_.guidance || exchange_ || answerGrammar_;
  // An empty list of calls is only ever a wish, as the grammar does not allow it.
  const bool mayDecline =
      !held_.starts().all.empty() && !output_.hasToolCalls() && !output_.hasContent();
  const auto list = [&](const Grammar& grammar) {
    // So is the end of a number that a layout refuses.
    return !(options_.greedyStructure && grammar.isInNumber()) && grammar.listNext(tokens);
  };
  if (readsAll || mayDecline || !grammar_ || !list(*grammar_)) return false;
  Grammar ahead = *grammar_;
  for (const Token guess : std::span(slice.tokens).subspan(sequences[0].remaining())) {
    if (!ahead.allows(guess)) break;
    ahead.accept(guess);
    if (!list(ahead)) return false;
  }
  return true;
}

// The rows after a wrong guess are as good to learn from as any.
void GenerationJob::teach(FollowerTable::View table, Logits logits) {
  const Sequence& sequence = sequences[0];
  if (rowContext_.empty()) {
    const size_t count = std::min(sequence.tokens.size(), FollowerTable::kLongestContext);
    rowContext_.assign(sequence.tokens.end() - static_cast<ptrdiff_t>(count),
                       sequence.tokens.end());
  }
  table.learn(rowContext_, logits);
  if (rowsRead_ < sequence.draft.size()) rowContext_.push_back(sequence.draft[rowsRead_++]);
}

void GenerationJob::afterStep(StepContext& step) {
  if (!started_) started_ = step.started;
  auto& [positive, negative] = guidanceLogits_;
  if (options_.guidance && !positive.empty() && !negative.empty()) {
    generate(positive, guide(positive, negative, options_.guidance->scale), step);
    guidanceLogits_ = {};
  }
  if (isFinished()) return;
  reportPrompt(false);
  proposeDraft(step);
}

void GenerationJob::generate(Logits modelLogits, Logits sampledLogits, StepContext& step) {
  if (!started_) started_ = step.started;
  reportPrompt(true);
  if (const auto reason = sampled_ == 0 ? reasonToStop() : std::nullopt) return end(*reason);
  if (!exchange_) return sample(modelLogits, sampledLogits, step.metrics);
  outbox.push_back(exchange_->lend(modelLogits, sampledLogits, sequences[0].tokens));
}

void GenerationJob::onReturnedLogits(const std::string& ticket, Logits logits, Metrics& metrics) {
  if (!exchange_ || !exchange_->awaits(ticket)) return;
  if (logits.size() != vocabulary_.size())
    throw optionError("logits_processor", "must return a logit for each token");
  sample(exchange_->takeBack(), logits, metrics);
  draftFailed_ = false;  // no step is under way, so there are no later rows to pass over
}

Token GenerationJob::choose(Logits modelLogits, Logits sampledLogits) {
  const Clock::time_point before = Clock::now();
  std::vector<float> allowed;
  if (bannedAt_ == sampled_ && !banned_.empty()) {
    allowed.assign(sampledLogits.begin(), sampledLogits.end());
    for (const Token token : banned_) allowed[token] = -INFINITY;
    sampledLogits = allowed;
  }
  samplers_.takeLikeliest(options_.greedyStructure && isInStructure());
  const std::optional<Token> given = forcedToken();
  const llama_token_data forced{given.value_or(0), 0, 1};
  const Draw draw = given ? Draw{*given, std::span(&forced, 1)}
                          : samplers_.sample(sampledLogits, grammar_ ? &*grammar_ : nullptr,
                                             speculator_ ? speculator_->proposal() : nullptr);
  if (timings_.samplingMs) *timings_.samplingMs += milliseconds(Clock::now() - before);
  if (const auto rivals = options_.topLogprobs) {
    unsentLogprobs_.push_back(options_.postSamplingLogprobs
                                  ? scoreDraw(vocabulary_, draw, *rivals)
                                  : scoreChoice(vocabulary_, modelLogits, draw.token, *rivals));
  }
  return draw.token;
}

void GenerationJob::sample(Logits modelLogits, Logits sampledLogits, Metrics& metrics) {
  if (followsWish(sampledLogits)) return;
  const Token token = choose(modelLogits, sampledLogits);
  if (mendsFalseStart(token)) return;
  if (speculator_) speculator_->observe(token);
  const Tokens& draft = sequences[0].draft;
  if (draftsChecked_ == 0) {
    timings_.draftedTokens += static_cast<int32_t>(draft.size());
    metrics.drafts += draft.empty() ? 0 : 1;
    metrics.draftedTokens += std::ssize(draft);
  }
  // The rows after a wrong guess continue a text that was not chosen.
  draftFailed_ = draftsChecked_ == draft.size() || draft[draftsChecked_] != token;
  if (!draftFailed_) {
    ++draftsChecked_;
    ++timings_.acceptedTokens;
    ++metrics.acceptedTokens;
  }

  const size_t sampledBefore = sampled_;
  const auto reason = addToken(token);
  metrics.generatedTokens += static_cast<int64_t>(sampled_ - sampledBefore);
  if (reason) return end(*reason);
  if (auto chunk = output_.release(options_.minOutputBufferSize)) {
    account(*chunk);
    send(toJson(*chunk));
  }
}

// In a call, in an answer under a schema, or about to choose between a call and prose.
bool GenerationJob::isInStructure() const {
  if (reasoning_.isReasoning()) return false;
  if (options_.jsonSchema) return true;
  return format_ && !format_->toolNames.empty() &&
         (output_.hasToolCalls() || !output_.hasContent());
}

bool GenerationJob::isWatched() const {
  if (!held_.isEmpty()) return true;
  if (reasoning_.isReasoning()) return false;
  return held_.starts().endsLoops || (!held_.starts().all.empty() && !output_.hasToolCalls());
}

// Acts on the token that the model wants most, where the grammar would force another on it. True
// if these logits are no longer wanted.
bool GenerationJob::followsWish(Logits logits) {
  if (!grammar_ || !grammar_->isActive() || (!answerGrammar_ && held_.isEmpty())) return false;
  const auto wish = static_cast<Token>(std::ranges::max_element(logits) - logits.begin());
  if (grammar_->allows(wish) || !forced_.empty()) return false;
  if (mendsFalseStart(wish)) return true;
  if (!options_.jsonSchema && !output_.hasToolCalls() && !held_.isEmpty() &&
      held_.mentionsOpening(wish))
    return keepAsText();
  if (!answerGrammar_ || held_.opensCall(wish)) return false;
  // A model that has its results wants to answer, usually in prose. Left to choose between a call
  // and JSON, it would take the format that it knows, and call for ever.
  Grammar answer = std::move(*answerGrammar_);
  answerGrammar_.reset();
  const bool isStale = !held_.isEmpty();
  if (isStale) takeBack();
  grammar_.emplace(std::move(answer));
  return isStale;
}

// True if the token completes one. It is then dropped, with those that led to it.
bool GenerationJob::mendsFalseStart(Token token) {
  using Remedy = FalseStart::Remedy;
  const bool isLast = std::cmp_equal(sampled_ + 1, options_.maxGeneratedTokens) ||
                      sequences[0].tokens.size() + 1 >= limits_.nCtx;
  const FalseStart* start = isWatched() ? held_.completedBy(token, isLast) : nullptr;
  if (!start || (start->isDoubtful && !answerWithoutTools_)) return false;
  const Token first = takeBack().value_or(token);
  if (start->remedy == Remedy::Answer && answerWithoutTools_) {
    finishElsewhere([next = std::move(answerWithoutTools_),
                     declined = Declined{usage_, started_, promptRead_, held_.starts().callOpenings,
                                         countedAsStream}](Call& /*call*/) mutable {
      next(std::move(declined));
    });
  } else if (start->remedy == Remedy::Call && !std::exchange(hasOpenedCall_, true)) {
    const Tokens tag =
        vocabulary_.tokenize(held_.starts().callOpenings.at(0), {.addBosAndEos = false});
    forced_.assign(tag.begin(), tag.end());
  } else if (start->remedy == Remedy::EndList) {
    // The comma's token may also have ended the call before.
    const std::string& piece = vocabulary_.piece(first);
    forced_ = byteByByte(vocabulary_, piece.substr(0, piece.rfind(',')) + "]");
    held_.stopWatching();
  } else {
    if (std::exchange(bannedAt_, sampled_) != sampled_) banned_.clear();
    banned_.push_back(first);
  }
  return true;
}

// The grammar forgets the held tokens, and so waits for another opening. True if the reply is over.
bool GenerationJob::keepAsText() {
  std::deque<HeldTokens::Held> held = held_.takeAll();
  if (auto& before = held.front().grammar) grammar_.emplace(std::move(*before));
  if (std::ranges::none_of(held, [&](const auto& each) { return show({each.token}); }))
    return false;
  draftFailed_ = true;
  end(FinishReason::Stop);
  return true;
}

// Goes back to before the held tokens, and gives the first of them.
std::optional<Token> GenerationJob::takeBack() {
  std::deque<HeldTokens::Held> held = held_.takeAll();
  sampled_ -= held.size();
  if (options_.topLogprobs) unsentLogprobs_.resize(sampled_ - accounted_);
  for (Sequence& sequence : sequences) {
    // A context shift may have dropped some of them.
    const size_t count = std::min(held.size(), sequence.tokens.size() - 1);
    sequence.tokens.resize(sequence.tokens.size() - count);
    sequence.firstOutput = sequence.tokens.size() - 1;
  }
  draftFailed_ = true;
  if (held.empty()) return std::nullopt;
  if (auto& before = held.front().grammar) grammar_.emplace(std::move(*before));
  return held.front().token;
}

// Whether they complete a stop string.
bool GenerationJob::show(const Tokens& tokens) {
  return std::ranges::any_of(tokens, [&](Token token) {
    const std::string& piece = vocabulary_.piece(token);
    if (answerWithoutTools_ && !withoutBlanks(piece).empty()) answerWithoutTools_ = nullptr;
    if (answerGrammar_ && !answerGrammar_->allows(token)) answerGrammar_.reset();
    if (answerGrammar_) answerGrammar_->accept(token);
    if (reasoningLeft_ > 0 && reasoning_.isReasoning()) --*reasoningLeft_;
    reasoning_.follow(piece);
    const bool isShown = options_.deTokenizationOptions.renderSpecialTokens ||
                         !vocabulary_.isControl(token) ||
                         (format_ && format_->tokens.contains(token));
    return output_.push(token, isShown ? std::string_view(piece) : "");
  });
}

// The next token of a call's opening, or of the tag that closes reasoning past its budget.
std::optional<Token> GenerationJob::forcedToken() {
  if (forced_.empty() && reasoningLeft_ == 0 && reasoning_.isReasoning() &&
      !reasoning_.isInCharacter()) {
    const std::string& tag = reasoning_.ends()[0];
    const Tokens tokens = vocabulary_.tokenize(tag, {.addBosAndEos = false});
    forced_.assign(tokens.begin(), tokens.end());
  }
  if (forced_.empty()) return std::nullopt;
  const Token token = forced_.front();
  forced_.pop_front();
  return !grammar_ || grammar_->allows(token) ? std::optional(token) : std::nullopt;
}

std::optional<FinishReason> GenerationJob::addToken(Token token) {
  const bool isConstrained = grammar_ && grammar_->isActive();
  if (vocabulary_.endsGeneration(token) &&
      (options_.stopOnEndOfGenerationTokens || isConstrained)) {
    return FinishReason::Eos;
  }
  if (stopTokens_.contains(token)) return FinishReason::Stop;

  ++sampled_;
  samplers_.accept(token);
  if (reasoning_.isReasoning()) held_.restart();
  const Tokens cleared = isWatched() ? held_.add(token, grammar_) : Tokens{token};
  if (grammar_) grammar_->accept(token);
  for (Sequence& sequence : sequences) sequence.append(token);
  return show(cleared) ? FinishReason::Stop : reasonToStop();
}

std::optional<FinishReason> GenerationJob::reasonToStop() {
  // Only an end token could follow, so there is no need to ask the model.
  if (grammar_ && grammar_->isFinished()) return FinishReason::Eos;
  if (std::cmp_equal(sampled_, options_.maxGeneratedTokens)) return FinishReason::Length;
  for (Sequence& sequence : sequences) {
    // A prompt that fills the context has its logits already, so it shifts after its first token.
    if (sequence.tokens.size() < limits_.nCtx) continue;
    if (options_.contextOverflow == ContextOverflow::Stop) return FinishReason::Context;
    if (sampled_ > 0) shiftContext(sequence);
  }
  return std::nullopt;
}

// The scheduler computes the moved half again. Moving its cells instead would corrupt the streams
// that share them, leave values that no fresh run gives, and not work on every architecture.
void GenerationJob::shiftContext(Sequence& sequence) {
  const auto kept = sequence.tokens.begin() + options_.nKeep;
  sequence.tokens.erase(kept, kept + ((sequence.tokens.end() - kept + 1) / 2));
  sequence.firstOutput = sequence.tokens.size() - 1;
  // The stream may never end, and now is when it has least to lose by waiting.
  if (sampled_ - sampledAtLastOffer_ < limits_.nCtx / 4) return;
  sampledAtLastOffer_ = sampled_;
  offersTurn = true;
}

void GenerationJob::proposeDraft(StepContext& step) {
  Sequence& sequence = sequences[0];
  // A replay goes without a draft, or each wrong one would make the next replay longer.
  const bool replays = step.drafting.replays && draftsChecked_ < sequence.draft.size();
  sequence.draft.clear();
  draftsChecked_ = rowsRead_ = 0;
  rowContext_.clear();
  const bool sampledInThisStep = std::exchange(draftFailed_, false);
  if (!speculator_ || !sampledInThisStep || !step.memory.isSeparable()) return;
  size_t limit = replays ? 0 : limits_.nCtx - sequence.tokens.size() - 1;
  limit = std::min<size_t>(limit, limits_.context.maxDraftTokens);
  if (options_.maxGeneratedTokens >= 0)
    limit = std::min(limit, options_.maxGeneratedTokens - sampled_ - 1);
  const size_t last = sequence.tokens.size() - 1;
  DraftRequest request{.slot = sequence.slot.value_or(0),
                       .scope = key.scope,
                       .history = media ? withoutMedia(sequence.tokens) : sequence.tokens,
                       .position = media ? positionAfter(sequence.tokens, last) : last,
                       .limit = limit};
  request.sampled = request.history.size();
  if (speculator_->propose(std::move(request), grammar_ ? &*grammar_ : nullptr, step.drafting,
                           sequence.draft)) {
    step.asking.push_back(&*speculator_);
  }
}

void GenerationJob::account(ChatResponse& chunk) {
  usage_.generatedTokens += static_cast<int32_t>(chunk.tokens.size());
  accounted_ += chunk.tokens.size();
  if (options_.topLogprobs) {
    const auto sent = unsentLogprobs_.begin() + std::ssize(chunk.tokens);
    chunk.logprobs.emplace(std::move_iterator(unsentLogprobs_.begin()), std::move_iterator(sent));
    unsentLogprobs_.erase(unsentLogprobs_.begin(), sent);
  }
}

void GenerationJob::end(FinishReason reason) {
  for (const auto& held : held_.takeAll()) {
    if (!output_.stopString() && !output_.metCallersStop()) show({held.token});
  }
  // Some templates end a turn with a stop string of their own. A stop token may cut a call short.
  const bool endedTurn =
      reason == FinishReason::Eos || (output_.stopString() && !output_.metCallersStop());
  ChatResponse chunk =
      output_.flush(endedTurn || (reason == FinishReason::Stop && !output_.hasToolCalls()));
  account(chunk);
  chunk.isPhaseCompleted = true;
  if (output_.metCallersStop())
    reason = output_.stopString() ? FinishReason::Stop : FinishReason::Indent;
  chunk.finishReason = endedTurn && output_.hasToolCalls() ? FinishReason::ToolCalls : reason;
  chunk.stopString = output_.stopString();
  chunk.usage = usage_;
  if (droppedMessages_ > 0) chunk.droppedMessages = static_cast<int32_t>(droppedMessages_);
  if (!limits_.context.noPerf) {
    const Clock::time_point now = Clock::now();
    const Clock::time_point promptRead = promptRead_.value_or(now);
    const Clock::time_point started = started_.value_or(promptRead);
    timings_.queueMs = milliseconds(started - call()->created());
    timings_.promptMs = milliseconds(promptRead - started);
    timings_.generationMs = milliseconds(now - promptRead);
    chunk.timings = timings_;
  }
  finish(toJson(chunk));
}

void GenerationJob::cutShort(FinishReason reason) {
  reportPrompt(true);
  end(reason);
}

// Only a shifting stream can outrun the bound that the context puts on its unread chunks. A pause
// may cost it its place in the cache, so it goes on only when there is room for many more.
void GenerationJob::checkReader() {
  if (exchange_) {
    isAheadOfReader = exchange_->isOverdue();
  } else if (options_.contextOverflow == ContextOverflow::Shift) {
    isAheadOfReader = call()->unreadReplies() > (isAheadOfReader ? limits_.nCtx / 2 : limits_.nCtx);
  }
}

}  // namespace llamarunner
