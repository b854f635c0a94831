#include "jobs/state_job.h"

#include "base/hash.h"
#include "base/large_buffer.h"

namespace llamarunner {
namespace {

// Upper bounds on the metadata that the engine saves beside the keys and values.
constexpr double kCellRecordBytes = 64;
constexpr size_t kHeaderBytes = 16384;

}  // namespace

uint64_t cacheLayout(const Model& model, const llama_context_params& params) {
  const std::optional<uint64_t> weights = model.file().contentHash();
  if (!weights) return 0;
  std::string facts = LLAMARUNNER_ENGINE_COMMIT " " + std::to_string(*weights);
  for (const int fact :
       std::initializer_list<int>{params.type_k, params.type_v, params.flash_attn_type}) {
    facts += " " + std::to_string(fact);
  }
  return hashBytes(Bytes(facts.begin(), facts.end()));
}

StateJob::StateJob(CallPtr call, const Model& model, const ContextSettings& settings,
                   bool canRewind, const PromptOptions& options)
    : Job(std::move(call), {}), saves_(true) {
  state_.modelFingerprint = model.fingerprint();
  state_.tokens = model.vocabulary().promptTokens(options.prompt, options.tokenizationOptions,
                                                  settings.nCtx, "prompt");
  state_.cacheLayout = cacheLayout(model, settings.params);
  state_.cachedTokens = addCachedPart(canRewind).tokens.size();
  // Fault the buffer in here, off the engine thread: that takes longer than the copy into it.
  const llama_context_params& params = settings.params;
  const double tokenBytes =
      internals::cacheBytesPerToken(model.get(), params.type_k, params.type_v, false);
  resizeLarge(
      state_.cache,
      static_cast<size_t>((tokenBytes + kCellRecordBytes) * state_.cachedTokens) + kHeaderBytes);
}

StateJob::StateJob(CallPtr call, const Model& model, const ContextSettings& settings,
                   bool canRewind, const Source& source)
    : Job(std::move(call), {}), state_(StateFile::decode(source)), saves_(false) {
  if (state_.modelFingerprint != model.fingerprint()) {
    throw modelError(source.name() + " is a state that was saved with another model");
  }
  const auto isUnknown = [&](Token token) {
    return static_cast<size_t>(token) >= model.vocabulary().size();
  };
  if (state_.tokens.empty() || std::any_of(state_.tokens.begin(), state_.tokens.end(), isUnknown)) {
    throw modelError(source.name() + " is a damaged state: its tokens are no prompt of this model");
  }
  state_.tokens = model.vocabulary().promptTokens(state_.tokens, {}, settings.nCtx, "state");
  Sequence& sequence = addCachedPart(canRewind);
  if (state_.cacheLayout != 0 && state_.cacheLayout == cacheLayout(model, settings.params)) {
    Tokens covered(state_.tokens.begin(), state_.tokens.begin() + state_.cachedTokens);
    sequence.insistsOnSeed = true;
    sequence.seed = std::make_shared<const Snapshot>(
        Snapshot{std::move(covered), key, std::move(state_.cache)});
  }
}

Sequence& StateJob::addCachedPart(bool canRewind) {
  Sequence& sequence = addSequence(state_.tokens);
  // To continue this very prompt, a model needs to read its last token, and some cannot step back.
  if (!canRewind && sequence.tokens.size() > 1) sequence.tokens.pop_back();
  sequence.firstOutput = sequence.tokens.size();
  return sequence;
}

void StateJob::afterStep(StepContext& step) {
  const Sequence& sequence = sequences[0];
  if (sequence.remaining() > 0 || !sequence.slot) return;
  if (saves_) {
    state_.cache = step.memory.save(*sequence.slot, std::move(state_.cache));
    finishElsewhere(
        [state = std::move(state_)](Call& call) { call.finish("null", state.encode()); });
  } else {
    finish(toJson(LoadedState{std::move(state_.tokens), sequence.reused < sequence.tokens.size()}));
  }
}

}  // namespace llamarunner
