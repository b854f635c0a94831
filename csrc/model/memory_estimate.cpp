#include "model/memory_estimate.h"

#include "base/log.h"
#include "internals/context_internals.h"
#include "model/embedding_contexts.h"
#include "ops/output_head.h"

namespace llamarunner {
namespace {

// Measured: the engine's tables of tokens and merges, and our pieces.
constexpr size_t kBytesPerVocabularyToken = 400;
// The engine's record of each cell of the cache.
constexpr size_t kBytesPerCell = 64;
// Graphs, threads' stacks, and the engine's code.
constexpr size_t kFixedBytes = size_t{8} << 20;
constexpr size_t kFollowerTableBytes = size_t{8} << 20;

bool isCuda(ggml_backend_dev_t gpu) {
  return ggml_backend_reg_name(ggml_backend_dev_backend_reg(gpu)) == std::string_view("CUDA");
}

class Estimator {
 public:
  explicit Estimator(const Source& source) : source_(source), header_(source) {
    if (header_.isOnlyHead)
      throw modelError(source.name() + " is a draft head, which runs only beside its model");
  }

  LoadPlan planFor(const Choice& choice) const {
    return {source_, header_, choice.options, choice.mayCopy};
  }

  llama_model* shapesFor(const Choice& choice) {
    const std::pair key(choice.options.nGpuLayers, choice.mayCopy);
    if (!shapes_ || key != shapesKey_) shapes_ = loadShapes(source_, planFor(choice));
    shapesKey_ = key;
    return shapes_.get();
  }

  Needs operator()(const Choice& choice) {
    llama_model* model = shapesFor(choice);
    const LoadPlan plan = planFor(choice);
    Needs needs;
    for (ggml_backend_dev_t gpu : plan.gpus) {
      size_t total = 0;
      ggml_backend_dev_memory(gpu, &needs.gpus.emplace_back().free, &total);
      // Some drivers do not tell. CUDA's says the same when the card is too full to start on.
      if (total == 0 && !isCuda(gpu)) needs.gpus.back().free = SIZE_MAX;
    }
    const auto count = [&](ggml_backend_buffer_type_t type, size_t& onHost, size_t bytes) {
      const auto gpu = std::ranges::find_if(plan.gpus, [&](auto each) { return isOn(each, type); });
      (gpu == plan.gpus.end() ? onHost : needs.gpus[gpu - plan.gpus.begin()].needed) += bytes;
    };
    for (const auto& [type, bytes] : internals::weightBytes(model)) {
      const bool isMapped = plan.maps && !plan.locks && ggml_backend_buft_is_host(type);
      count(type, isMapped ? needs.mapped : needs.weights, bytes);
    }

    const ContextOptions& options = choice.options.context;
    ContextSettings settings(model, options);
    if (!canGenerate(model))
      settings = EmbeddingContexts::settingsFor(model, settings, EmbeddingContexts::kBatchTokens);
    const llama_context_params& params = settings.params;
    for (const auto& use : buffersOf(model, params)) {
      count(use.type, needs.cache, use.cacheBytes);
      count(use.type, needs.compute, use.computeBytes);
    }

    const size_t state = internals::recurrentStateBytes(model);
    const size_t window = internals::windowBytes(model, params.type_k, params.type_v);
    needs.checkpoint = state + (params.swa_full && state == 0 ? 0 : window);
    // A speculating stream keeps the state that it may have to return to.
    const size_t undoStates = options.speculation ? state * params.n_seq_max : 0;
    const size_t logits = size_t{params.n_outputs_max} * sizeof(float);
    const size_t table = options.speculation && canGenerate(model) ? kFollowerTableBytes : 0;
    const size_t sketch = plan.ownProducts
                              ? OutputHead::sketchBytes(internals::outputMatrix(model),
                                                        internals::bytesEachToken(model))
                              : 0;
    needs.other = kFixedBytes + table + sketch + (kBytesPerCell * params.n_ctx) + undoStates +
                  (header_.vocabularySize * (kBytesPerVocabularyToken + logits));
    return needs;
  }

 private:
  // Choices often come to the same context, such as when the model's training length caps them.
  const std::vector<internals::BufferUse>& buffersOf(llama_model* model,
                                                     const llama_context_params& params) {
    const Key key(shapesKey_, params.n_ctx, params.n_ubatch, params.n_seq_max,
                  params.swa_full && llama_model_n_swa(model) > 0);
    if (!buffers_.contains(key))
      buffers_[key] = internals::bufferUse(createContext(model, params).get());
    return buffers_[key];
  }

  using Key = std::tuple<std::pair<int32_t, bool>, uint32_t, uint32_t, uint32_t, bool>;

  const Source& source_;
  ModelHeader header_;
  llama_model_ptr shapes_;
  std::pair<int32_t, bool> shapesKey_;
  std::map<Key, std::vector<internals::BufferUse>> buffers_;
};

MemoryEstimate reportOf(const Needs& needs, size_t ramCache, const Room& room) {
  const auto number = [](size_t bytes) { return static_cast<int64_t>(bytes); };
  MemoryEstimate estimate{.weightBytes = number(needs.weights),
                          .mappedBytes = number(needs.mapped),
                          .kvCacheBytes = number(needs.cache),
                          .computeBytes = number(needs.compute),
                          .ramCacheBytes = number(ramCache),
                          .otherBytes = number(needs.other),
                          .totalBytes = number(needs.total() + ramCache),
                          .freeBytes = room.free == SIZE_MAX ? 0 : number(room.free)};
  for (const Needs::Gpu& gpu : needs.gpus) estimate.gpuBytes += number(gpu.needed);
  return estimate;
}

Fitted fit(const Source& source, FitRequest request) {
  if (request.options.nGpuLayers != 0) gpus();  // their drivers' lines belong in the log
  const QuietLog quiet;
  Estimator estimator(source);
  const llama_model* model = estimator.shapesFor({request.options});
  request.layers = llama_model_n_layer(model);
  request.longestContext = static_cast<uint32_t>(llama_model_n_ctx_train(model));
  const bool generates = canGenerate(model);
  if (!generates && std::ranges::count(request.unset, "nCtxAutoMax") > 0) {
    // An encoder's memory grows with the square of an input, which the estimate does not cover.
    constexpr uint32_t kLongestInput = 8192;
    request.options.context.nCtxAutoMax = kLongestInput;
  }

  const Choice choice = chooseOptions(request, std::ref(estimator));
  const Needs needs = estimator(choice);
  const size_t ramCache = generates ? size_t{choice.options.context.ramCacheMiB} << 20 : 0;
  Room room = request.room;
  MemoryEstimate estimate = reportOf(needs, ramCache, room);
  if (const std::optional<Error> refusal = refusalOf(choice, needs, room)) {
    if (!choice.options.dryRun) throw Error(*refusal);
    estimate.refusal = refusal->what();
  }
  room = {.free = leftOf(room.free, needs.total() + ramCache),
          .limit = leftOf(room.limit, needs.required()),
          .addressSpace = leftOf(room.addressSpace, needs.total() + ramCache)};
  return {choice.options, estimator.planFor(choice), estimate, room};
}

}  // namespace

Fitted fitModel(const Source& source, const LoadParams& params) {
  const auto known = [](int64_t bytes) {
    return bytes > 0 ? static_cast<size_t>(bytes) : SIZE_MAX;
  };
  return fit(source, {.options = static_cast<const ModelOptions&>(params),
                      .unset = params.unset,
                      .room = {.free = known(params.freeBytes),
                               .limit = known(params.limitBytes),
                               .addressSpace = known(params.addressBytes),
                               .margin = size_t{params.fitMarginMiB} << 20}});
}

Fitted fitDraft(const Source& source, const ModelOptions& options, const Room& room) {
  FitRequest request{.options = options, .room = room};
  ContextOptions& context = request.options.context;
  context.ramCacheMiB = 0;
  context.ownDraftHead = false;
  if (options.fit) {
    if (context.nCtx > 0) context.nCtxAutoMax = context.nCtx;
    if (context.nCtxAutoMax > 0) request.unset = {"nCtx", "nCtxTotal"};
  }
  return fit(source, std::move(request));
}

}  // namespace llamarunner
