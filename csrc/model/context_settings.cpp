#include "model/context_settings.h"

#include <array>

#include "base/error.h"
#include "base/log.h"
#include "ops/kernel_registry.h"
#include "schedule/batch.h"

namespace llamarunner {
namespace {

ggml_type cacheType(const llama_model* model, KVCacheDtype dtype, bool values) {
  constexpr std::array kTypes = {GGML_TYPE_F32,  GGML_TYPE_F16,  GGML_TYPE_Q8_0, GGML_TYPE_Q5_1,
                                 GGML_TYPE_Q5_0, GGML_TYPE_Q4_1, GGML_TYPE_Q4_0};
  const ggml_type type = kTypes.at(static_cast<size_t>(dtype));
  // Without flash attention the engine skips this check, and computes NaN.
  if (!internals::headsDivideInto(model, type, values)) {
    throw optionError(values ? "context.vCacheDtype" : "context.kCacheDtype",
                      std::string(ggml_type_name(type)) +
                          " needs a head size that is a multiple of " +
                          std::to_string(ggml_blck_size(type)) + ", and this model's is not");
  }
  return type;
}

size_t streamLimit(const llama_model* model, const ContextOptions& options) {
  const size_t trained = static_cast<uint32_t>(llama_model_n_ctx_train(model));
  size_t limit = options.nCtx;
  if (limit == 0) {
    limit = options.nCtxAutoMax > 0 ? std::min<size_t>(trained, options.nCtxAutoMax) : trained;
  }
  // A position past a learned table aborts the engine.
  if (internals::hasLearnedPositions(model)) limit = std::min(limit, trained);
  if (limit == 0)
    throw optionError("context.nCtx", "is needed: the model gives no training length");
  return limit;
}

}  // namespace

ContextSettings::ContextSettings(const llama_model* model, const ContextOptions& options)
    : nCtx(streamLimit(model, options)), params(llama_context_default_params()) {
  if (const auto trained = static_cast<uint32_t>(llama_model_n_ctx_train(model)); nCtx > trained) {
    logWarning("nCtx is " + std::to_string(nCtx) + ", but the model was trained on " +
               std::to_string(trained) + " tokens");
  }
  size_t total = nCtx * options.nSeqMax;
  if (options.nCtxTotal > 0) total = std::clamp<size_t>(options.nCtxTotal, nCtx, total);
  constexpr size_t kMostCells = size_t{1} << 26;
  if (total > kMostCells) {
    throw optionError("context",
                      "nCtx times nSeqMax is over " + std::to_string(kMostCells) +
                          "; lower one, or set nCtxTotal",
                      {"context.nCtx", "context.nSeqMax", "context.nCtxTotal"});
  }
  // The engine aborts unless its context and batches have room for a token of every sequence.
  params.n_seq_max = options.nSeqMax;
  params.n_ctx = std::max<uint32_t>(total, options.nSeqMax);
  params.n_batch = std::max(options.nBatch, options.nSeqMax);
  params.n_ubatch = std::max(options.nUbatch, options.nSeqMax);
  stepLimit = std::min<size_t>({options.nBatch, options.nUbatch, total});

  params.n_outputs_max = std::min<uint32_t>(outputLimit(options.nSeqMax), params.n_batch);

  params.n_threads = options.nThreads.value_or(1);
  params.n_threads_batch = options.nThreadsBatch.value_or(params.n_threads);
  params.type_k = cacheType(model, options.kCacheDtype, false);
  params.type_v = cacheType(model, options.vCacheDtype, true);
  params.flash_attn_type =
      options.flashAttn ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  if (options.ownKernels) useOwnOps(params);
  params.offload_kqv = options.offloadKqv;
  params.op_offload = options.opOffload;
  params.swa_full = options.swaFull;
  params.no_perf = true;  // we time each stream ourselves
  // One pool lets streams share a prefix's cells, and puts any mix of them in one batch.
  params.kv_unified = options.nSeqMax > 1;
}

llama_context_ptr createContext(llama_model* model, llama_context_params params) {
  // A GPU lacks the fused kernel for some sizes of head. Then the engine may do without it, rather
  // than send every layer's attention to the CPU.
  if (params.flash_attn_type == LLAMA_FLASH_ATTN_TYPE_ENABLED && params.offload_kqv &&
      internals::usesGpu(model)) {
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_AUTO;
  }
  takeEngineError();
  llama_context_ptr context(llama_init_from_model(model, params));
  if (context) return context;
  const std::string reason = takeEngineError();
  if (isFailedCheck(reason)) throw modelError(reason);
  throw optionError("context", "the engine refused it: " + reason);
}

}  // namespace llamarunner
