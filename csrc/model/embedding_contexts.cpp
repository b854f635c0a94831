#include "model/embedding_contexts.h"

#include "model/fitting.h"

namespace llamarunner {

constexpr size_t kBatchInputs = 32;

ContextSettings EmbeddingContexts::settingsFor(const llama_model* model, ContextSettings settings,
                                               size_t tokens) {
  llama_context_params& params = settings.params;
  params.embeddings = true;
  // We pool the tokens' vectors ourselves, because an input may be read in several slices.
  const bool ranks = internals::ownPooling(model) == LLAMA_POOLING_TYPE_RANK;
  params.pooling_type = ranks ? LLAMA_POOLING_TYPE_RANK : LLAMA_POOLING_TYPE_NONE;
  params.kv_unified = true;
  params.n_outputs_max = 0;  // every token
  // Each sequence of a recurrent model has a large state.
  const bool recurs = llama_model_is_recurrent(model) || llama_model_is_hybrid(model);
  params.n_seq_max = recurs || internals::sumsAcrossTexts(model) ? 1 : kBatchInputs;
  params.n_ctx = (tokens + kBatchTokens - 1) / kBatchTokens * kBatchTokens;
  // An encoder reads an input in one piece, as each token attends to those after it too.
  params.n_batch = params.n_ubatch = canGenerate(model) ? kBatchTokens : params.n_ctx;
  return settings;
}

std::shared_ptr<Context> EmbeddingContexts::contextFor(size_t tokens) {
  Entry& entry = tokens <= kBatchTokens ? short_ : long_;
  const std::scoped_lock lock(entry.mutex);
  if (entry.tokens >= tokens) return entry.context;

  const ContextSettings settings = settingsFor(model_.get(), settings_, tokens);
  auto context = std::make_shared<Context>(model_, settings);
  // The kernel has granted the memory, but would kill the process for using it.
  if (context->hostBytes() > spareBytes_) {
    throw optionError("context.nCtx", "an input of " + std::to_string(tokens) +
                                          " tokens would need " + mebibytes(context->hostBytes()) +
                                          " of RAM, and " + mebibytes(spareBytes_) + " are left");
  }
  entry.context = std::move(context);
  entry.tokens = settings.params.n_ctx;
  return entry.context;
}

}  // namespace llamarunner
