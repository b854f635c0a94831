#include "runtime/methods.h"

#include "base/log.h"
#include "base/utf8.h"
#include "chat/old_turns.h"
#include "chat/turns.h"
#include "grammar/compiled_schema.h"
#include "jobs/embedding_job.h"
#include "jobs/generation_job.h"
#include "jobs/scoring_jobs.h"
#include "jobs/state_job.h"
#include "kernels/variant.h"
#include "speculation/draft_head.h"
#include "speculation/draft_model.h"

namespace llamarunner {
namespace {

constexpr size_t kLargeCallBytes = size_t{64} << 10;

// One call on its way through preparation.
struct Preparation {
  Runtime& runtime;
  CallPtr call;
  std::string params;
  std::shared_ptr<const Source> source;
  std::shared_ptr<Projector> projector;  // the one that was loaded when the call was made
  std::shared_ptr<void> countedAsStream;
  PrefixExchange::Staged staged;

  const Vocabulary& vocabulary() const { return runtime.model.vocabulary(); }
  size_t nCtx() const { return runtime.settings.nCtx; }
  bool canRewind() const { return runtime.batches->context().canRewind(); }

  StateFile emptyState() const {
    return {runtime.model.fingerprint(), cacheLayout(runtime.model, runtime.settings.params)};
  }

  void giveStaged(Job& job) {
    Sequence& sequence = job.sequences.at(0);
    job.stagedSeed = sequence.seed = std::move(staged.seed);
    job.wantedPrefixes = std::exchange(staged.wanted, {});
    for (const WantedPrefix& wanted : job.wantedPrefixes) sequence.savePoints.insert(wanted.length);
    job.encodePrefix = [empty = emptyState()](Tokens tokens, Bytes saved) {
      const auto count = static_cast<uint32_t>(tokens.size());
      return StateFile{empty.modelFingerprint, empty.cacheLayout, std::move(tokens), count,
                       std::move(saved)}
          .encode();
    };
  }

  template <class JobType, class... Arguments>
  void schedule(Arguments&&... arguments) {
    // std::function needs what it holds to be copyable.
    auto job = std::make_shared<std::unique_ptr<Job>>(
        std::make_unique<JobType>(call, std::forward<Arguments>(arguments)...));
    (*job)->countedAsStream = std::move(countedAsStream);
    if (staged.seed || !staged.wanted.empty()) giveStaged(**job);
    Executor& executor = runtime.executor;
    executor.post(call, [&executor, job = std::move(job)] { executor.add(std::move(*job)); });
  }

  void generate(ChatOptions options, PreparedChat chat, MediaPrompt withMedia,
                Handoff handoff = {}) {
    const ContextOptions& context = runtime.options.context;
    const GenerationLimits limits{nCtx(), runtime.settings.stepLimit, context,
                                  runtime.batches->context().needsCheckpoints()};
    schedule<GenerationJob>(vocabulary(), runtime.grammars, limits, std::move(options),
                            std::move(chat), std::move(withMedia), std::move(handoff));
  }

  void formatChat() {
    call->finish(toJson(runtime.formatter.format(fromJson<FormatChatOptions>(params))));
  }

  void createGenerationStream() {
    auto options = fromJson<ChatOptions>(params);
    MediaPrompt withMedia =
        Attachments(options.promptMedia, projector).attach(options, vocabulary(), runtime.settings);
    generate(std::move(options), {}, std::move(withMedia));
  }

  struct ReadyChat {
    ChatOptions options;
    PreparedChat chat;
    MediaPrompt withMedia;
  };

  ReadyChat prepareChat(ChatStreamOptions options) const {
    Attachments attachments(options.promptMedia, projector);
    attachments.takeFrom(options.messages);
    PreparedChat chat = runtime.formatter.prepare(options);
    options.prompt = std::move(chat.prompt);
    options.tokenizationOptions.literalSpans.clear();
    MediaPrompt withMedia = attachments.attach(options, vocabulary(), runtime.settings);
    return {std::move(static_cast<ChatOptions&>(options)), std::move(chat), std::move(withMedia)};
  }

  size_t tokensIn(const ReadyChat& ready) const {
    if (ready.withMedia.media) return ready.withMedia.tokens.size();
    const ChatOptions& options = ready.options;
    return vocabulary()
        .promptTokens(options.prompt, options.tokenizationOptions, nCtx(), "prompt",
                      options.cachePrompt)
        .size();
  }

  ReadyChat fitChat(ChatStreamOptions options) const {
    if (!options.dropOldTurns) return prepareChat(std::move(options));
    ReadyChat ready;
    const size_t dropped = dropOldTurns(options, vocabulary(), nCtx(), [&](auto shorter) {
      ready = prepareChat(std::move(shorter));
      return tokensIn(ready);
    });
    ready.chat.droppedMessages = dropped;
    return ready;
  }

  CancelScope cancelScope() const {
    return CancelScope([&closing = runtime.closing, call = call] {
      return closing.load(std::memory_order_relaxed) || call->isCancelled();
    });
  }

  void createChatStream() {
    auto options = fromJson<ChatStreamOptions>(params);
    // The model is partway through a prefilled reply, and cannot start another.
    const bool mayStartAgain =
        !options.tools.empty() && options.messages.back().role != "assistant";
    ReadyChat ready = fitChat(std::move(options));
    Handoff handoff;
    if (mayStartAgain) {
      handoff.answerWithoutTools = [again = Preparation{runtime, call, std::move(params), source,
                                                        projector}](Declined declined) mutable {
        again.answerWithoutTools(std::move(declined));
      };
    }
    generate(std::move(ready.options), std::move(ready.chat), std::move(ready.withMedia),
             std::move(handoff));
  }

  // A model that sees tools which it cannot use will only apologize, if it says anything.
  void answerWithoutTools(Declined declined) {
    const CancelScope scope = cancelScope();
    const InCacheScope caches(call->scope());
    auto options = fromJson<ChatStreamOptions>(params);
    options.tools.clear();
    ReadyChat ready = fitChat(std::move(options));
    if (!hasConstraint(ready.options))
      ready.chat.falseStarts = falseStartsWithoutCalls(declined.callOpenings);
    countedAsStream = std::move(declined.countedAsStream);
    generate(std::move(ready.options), std::move(ready.chat), std::move(ready.withMedia),
             {.declined = std::move(declined)});
  }

  void plan(const ChatOptions& options, const std::vector<TurnMarker>& turnMarkers) {
    const uint64_t layout = emptyState().cacheLayout;
    const auto applies = [](const AdapterUse& use) { return use.scale != 0; };
    if (!options.cachePrompt || layout == 0 || std::ranges::any_of(options.lora, applies))
      return call->finish(toJson(PromptPlan()));
    // Other kernels round differently, and the cache must not change an answer.
    const bool hasOwnKernels = runtime.options.context.ownKernels && chosenVariant();
    PromptPlan made{.tokens = vocabulary().promptTokens(options.prompt, options.tokenizationOptions,
                                                        nCtx(), "prompt", true),
                    .layout = std::to_string(layout) + " " +
                              (hasOwnKernels ? chosenVariant()->name : "") + " " +
                              std::to_string(runtime.model.gpus().size()),
                    .resumesAnywhere = !runtime.batches->context().needsCheckpoints()};
    for (const size_t start : turnStarts(made.tokens, vocabulary(), turnMarkers))
      made.turnStarts.push_back(static_cast<int32_t>(start));
    Executor& executor = runtime.executor;
    executor.post(call, [&executor, call = call, made = std::move(made)]() mutable {
      made.cachedTokens = static_cast<int32_t>(executor.cachedTokens(made.tokens, call->scope()));
      call->finish(toJson(made));
    });
  }

  void planGeneration() {
    const auto options = fromJson<ChatOptions>(params);
    options.promptMedia.empty() ? plan(options, {}) : call->finish(toJson(PromptPlan()));
  }

  void planChat() {
    const ReadyChat ready = fitChat(fromJson<ChatStreamOptions>(params));
    if (ready.withMedia.media) return call->finish(toJson(PromptPlan()));
    plan(ready.options, ready.chat.turnMarkers);
  }

  void stagePrefix() {
    runtime.prefixes.stage(*source, call->scope(), emptyState());
    call->finish();
  }

  void tokenize() {
    const auto options = fromJson<TokenizeParams>(params);
    call->finish(toJson(vocabulary().tokenize(options.text, options)));
  }

  void detokenize() {
    const auto options = fromJson<DetokenizeParams>(params);
    vocabulary().check(options.tokens, "tokens");
    call->finish(
        toJson(validUtf8(vocabulary().detokenize(options.tokens, options.renderSpecialTokens))));
  }

  void tokenPieces() {
    const auto options = fromJson<TokenPiecesParams>(params);
    vocabulary().check(options.tokens, "tokens");
    std::vector<std::vector<int32_t>> pieces;
    pieces.reserve(options.tokens.size());
    for (const Token token : options.tokens)
      pieces.push_back(scoredToken(vocabulary(), token, 0).utf8);
    call->finish(toJson(pieces));
  }

  void evaluate() {
    schedule<EvaluateJob>(vocabulary(), nCtx(), fromJson<EvaluateOptions>(params));
  }

  void traceSamplers() {
    schedule<TraceJob>(vocabulary(), runtime.grammars, nCtx(), fromJson<TraceOptions>(params));
  }

  template <class Options>
  void embed() {
    schedule<EmbeddingJob>(runtime.model, nCtx(), runtime.embeddingContexts,
                           fromJson<Options>(params));
  }

  void saveState() {
    schedule<StateJob>(runtime.model, runtime.settings, canRewind(),
                       fromJson<PromptOptions>(params));
  }

  void loadState() { schedule<StateJob>(runtime.model, runtime.settings, canRewind(), *source); }

  void loadAdapter() {
    runtime.executor.post(call, [call = call, &batches = *runtime.batches,
                                 adapter = runtime.model.loadAdapter(*source)]() mutable {
      call->finish(toJson(batches.adapters().add(std::move(adapter))));
    });
  }

  void loadDraftModel() {
    if (const ModelHeader header(*source); header.isOnlyHead) {
      // Its context is tied to the model's, so the engine thread has to make it.
      return runtime.executor.post(
          call, [call = call, &batches = *runtime.batches, name = source->name(),
                 head = loadHead(*source, header, runtime.options, runtime.model)] {
            batches.setDraftHead(head, name);
            call->finish();
          });
    }
    auto draft = std::make_shared<DraftModel>(
        *source, fitDraft(*source, runtime.options, runtime.roomLeft), runtime.model);
    runtime.executor.post(call,
                          [call = call, &batches = *runtime.batches, draft = std::move(draft)] {
                            batches.setDraftModel(draft);
                            call->finish();
                          });
  }

  void loadProjector() {
    runtime.setProjector(std::make_shared<Projector>(*source, runtime.model, runtime.options,
                                                     runtime.settings.stepLimit));
    call->finish();
  }
};

enum class Kind : uint8_t {
  Text,    // it needs only the vocabulary and the template
  Plain,   // any model's weights can answer it
  Stream,  // it takes a slot, so the model must be one that generates
  Cache,   // it needs such a model, but no slot
  Load,    // it adds to such a model
};

struct Method {
  std::string_view name;
  void (Preparation::*prepare)();
  Kind kind;
};

constexpr auto kMethods = std::to_array<Method>({
    {"formatChat", &Preparation::formatChat, Kind::Text},
    {"tokenize", &Preparation::tokenize, Kind::Text},
    {"detokenize", &Preparation::detokenize, Kind::Text},
    {"tokenPieces", &Preparation::tokenPieces, Kind::Text},
    {"embed", &Preparation::embed<EmbedOptions>, Kind::Plain},
    {"rerank", &Preparation::embed<RerankOptions>, Kind::Plain},
    {"createGenerationStream", &Preparation::createGenerationStream, Kind::Stream},
    {"createChatStream", &Preparation::createChatStream, Kind::Stream},
    {"evaluate", &Preparation::evaluate, Kind::Stream},
    {"traceSamplers", &Preparation::traceSamplers, Kind::Stream},
    {"saveState", &Preparation::saveState, Kind::Stream},
    {"loadState", &Preparation::loadState, Kind::Stream},
    {"planGeneration", &Preparation::planGeneration, Kind::Cache},
    {"planChat", &Preparation::planChat, Kind::Cache},
    {"stagePrefix", &Preparation::stagePrefix, Kind::Cache},
    {"loadAdapter", &Preparation::loadAdapter, Kind::Load},
    {"loadDraftModel", &Preparation::loadDraftModel, Kind::Load},
    {"loadProjector", &Preparation::loadProjector, Kind::Load},
});

// It goes straight to the engine thread, since a stream stands still until then.
void returnLogits(Executor& executor, const CallPtr& call, std::string ticket,
                  const Source& source) {
  executor.post(
      call, [&executor, call, ticket = std::move(ticket), bytes = source.read(0, source.size())] {
        executor.returnLogits(
            ticket, {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)});
        call->finish();
      });
}

ThreadPool& poolFor(const Method& method, const Preparation& preparation) {
  Runtime& runtime = preparation.runtime;
  // The first state has to read the model's whole file.
  const bool readsModel = method.name.ends_with("State") && !runtime.model.file().isHashed();
  if (method.kind == Kind::Load || readsModel) return runtime.loader.value();
  const bool isLarge = preparation.source || preparation.params.size() > kLargeCallBytes;
  return (isLarge ? runtime.largeCalls : runtime.smallCalls).value();
}

}  // namespace

void submitCall(Runtime& runtime, const CallPtr& call, const std::string& method,
                std::string params, std::shared_ptr<const Source> source) {
  if (method == "info") return call->finish(runtime.board.info());
  if (method == "metrics") return call->finish(toJson(runtime.board.metrics()));
  if (method == "returnLogits" && source)
    return returnLogits(runtime.executor, call, std::move(params), *source);
  if (method == "awaitPrefix")
    return runtime.prefixes.await(call, fromJson<AwaitPrefixParams>(params));
  PrefixExchange::Staged staged;
  if (method.ends_with("Stream") && std::exchange(source, nullptr))
    staged = runtime.prefixes.take();
  const auto* found = std::ranges::find(kMethods, method, &Method::name);
  if (found == kMethods.end()) throw optionError("method", "unknown: " + method);
  if (found->kind != Kind::Text && runtime.options.dryRun)
    throw stateError(method + " needs the model's weights, which a dryRun does not load");
  if (found->kind != Kind::Text && found->kind != Kind::Plain && !runtime.batches) {
    const std::string architecture = runtime.model.metadata()["general.architecture"];
    throw modelError("this " + architecture + " model cannot generate text");
  }

  Preparation preparation{runtime, call, std::move(params), std::move(source), runtime.projector()};
  preparation.staged = std::move(staged);
  if (found->kind == Kind::Stream) preparation.countedAsStream = runtime.board.countStream(call);
  ThreadPool& pool = poolFor(*found, preparation);
  pool.post([found, posted = std::move(preparation)]() mutable {
    const CallPtr call = posted.call;
    const CancelScope scope = posted.cancelScope();
    const InCacheScope caches(call->scope());
    takeAllocationFailure();
    guarded(*call, [&] {
      Preparation running = std::move(posted);  // so that it is gone before a failure is reported
      throwIfCancelled();
      (running.*found->prepare)();
    });
  });
}

}  // namespace llamarunner
