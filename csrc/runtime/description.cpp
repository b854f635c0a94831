#include "runtime/description.h"

#include <array>
#include <cinttypes>
#include <utility>

#include "internals/context_internals.h"
#include "jobs/embedding_inputs.h"

namespace llamarunner {
namespace {

SpecialTokens specialTokensOf(const Vocabulary& vocabulary) {
  const auto find = [&](Token (*getter)(const llama_vocab*)) -> std::optional<Token> {
    const Token token = getter(vocabulary.get());
    return token == LLAMA_TOKEN_NULL ? std::nullopt : std::optional(token);
  };
  SpecialTokens tokens{.bos = find(llama_vocab_bos),
                       .eos = find(llama_vocab_eos),
                       .eot = find(llama_vocab_eot),
                       .sep = find(llama_vocab_sep),
                       .pad = find(llama_vocab_pad),
                       .newline = find(llama_vocab_nl),
                       .fimPrefix = find(llama_vocab_fim_pre),
                       .fimSuffix = find(llama_vocab_fim_suf),
                       .fimMiddle = find(llama_vocab_fim_mid),
                       .fimRepo = find(llama_vocab_fim_rep),
                       .fimSeparator = find(llama_vocab_fim_sep)};
  for (Token token = 0; std::cmp_less(token, vocabulary.size()); ++token) {
    if (vocabulary.endsGeneration(token)) tokens.endOfGeneration.push_back(token);
  }
  return tokens;
}

ContextInfo contextInfoOf(const ContextSettings& settings, const ContextOptions& options,
                          const Context* context) {
  const llama_context_params& asked = settings.params;
  ContextInfo info{.nCtx = static_cast<int32_t>(settings.nCtx),
                   .nBatch = static_cast<int32_t>(options.nBatch),
                   .nUbatch = static_cast<int32_t>(settings.stepLimit),
                   .nSeqMax = static_cast<int32_t>(asked.n_seq_max),
                   .nThreads = asked.n_threads,
                   .nThreadsBatch = asked.n_threads_batch,
                   .flashAttn = options.flashAttn,
                   .offloadKqv = asked.offload_kqv,
                   .opOffload = asked.op_offload,
                   .swaFull = asked.swa_full};
  info.maxDraftTokens = static_cast<int32_t>(options.maxDraftTokens);
  info.minDraftTokens = static_cast<int32_t>(options.minDraftTokens);
  info.minDraftProbability = options.minDraftProbability;
  if (!context) return info;
  info.nCtxTotal = static_cast<int32_t>(llama_n_ctx(context->get()));
  info.nBatch = std::min(info.nBatch, static_cast<int32_t>(llama_n_batch(context->get())));
  info.nThreads = llama_n_threads(context->get());
  info.nThreadsBatch = llama_n_threads_batch(context->get());
  const internals::ContextSwitches actual = internals::switches(context->get());
  info.flashAttn = actual.flashAttn;
  info.offloadKqv = actual.offloadKqv;
  info.opOffload = actual.opOffload;
  info.speculation = options.speculation && context->isSeparable();
  info.kvCacheBytes = static_cast<int64_t>(context->cacheBytes());
  return info;
}

std::vector<GpuUse> gpuUseOf(const Model& model, const Context* context) {
  std::vector<GpuUse> uses;
  for (ggml_backend_dev_t gpu : model.gpus()) {
    GpuUse& use = uses.emplace_back(GpuUse{.name = ggml_backend_dev_name(gpu)});
    for (const auto& [type, bytes] : internals::weightBytes(model.get())) {
      if (isOn(gpu, type)) use.weightBytes += static_cast<int64_t>(bytes);
    }
    if (!context) continue;
    for (const auto& buffer : internals::bufferUse(context->get())) {
      if (isOn(gpu, buffer.type)) use.kvCacheBytes += static_cast<int64_t>(buffer.cacheBytes);
    }
  }
  return uses;
}

}  // namespace

Info describe(const Model& model, const Fitted& fitted, const ContextSettings& settings,
              const Context* context) {
  std::array<char, 256> description{};
  llama_model_desc(model.get(), description.data(), description.size());
  std::array<char, 17> fingerprint{};
  std::snprintf(fingerprint.data(), fingerprint.size(), "%016" PRIx64, model.fingerprint());
  Info info{.description = description.data(),
            .fingerprint = fingerprint.data(),
            .nParams = static_cast<int64_t>(llama_model_n_params(model.get())),
            .sizeBytes = static_cast<int64_t>(llama_model_size(model.get())),
            .nVocab = static_cast<int32_t>(model.vocabulary().size()),
            .nEmbd = static_cast<int32_t>(model.embeddingWidth()),
            .nLayers = llama_model_n_layer(model.get()),
            .nCtxTrain = static_cast<uint32_t>(llama_model_n_ctx_train(model.get())),
            .maxInputTokens = static_cast<int32_t>(roomForText(model, settings.nCtx)),
            .canGenerate = model.canGenerate(),
            .addsBos = llama_vocab_get_add_bos(model.vocabulary().get()),
            .specialTokens = specialTokensOf(model.vocabulary()),
            .metadata = model.metadata(),
            .context = contextInfoOf(settings, fitted.options.context, context),
            .memory = fitted.estimate,
            .gpus = gpuUseOf(model, context),
            .system = systemInfo(!model.gpus().empty())};
  if (fitted.options.dryRun && model.canGenerate()) {
    info.context.nCtxTotal = static_cast<int32_t>(settings.params.n_ctx);
    info.context.kvCacheBytes = fitted.estimate.kvCacheBytes;
    info.context.speculation = fitted.options.context.speculation;
  }
  info.architecture = info.metadata["general.architecture"];
  if (const char* source = llama_model_chat_template(model.get(), nullptr))
    info.chatTemplate = source;
  return info;
}

}  // namespace llamarunner
