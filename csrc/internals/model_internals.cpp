#include "internals/model_internals.h"

#include <llama-adapter.h>
#include <llama-model.h>

namespace llamarunner::internals {

std::map<std::string, std::string> metadata(const llama_model* model) {
  return {model->gguf_kv.begin(), model->gguf_kv.end()};
}

std::vector<ggml_tensor*> weights(const llama_model* model) {
  std::vector<ggml_tensor*> tensors;
  tensors.reserve(model->tensors_by_name.size());
  for (const auto& [name, tensor] : model->tensors_by_name) tensors.push_back(tensor);
  return tensors;
}

std::vector<ggml_tensor*> weights(const llama_adapter_lora* adapter) {
  std::vector<ggml_tensor*> tensors;
  for (const auto& [name, pair] : adapter->ab_map) tensors.insert(tensors.end(), {pair.a, pair.b});
  return tensors;
}

void takePlainPairs(llama_adapter_lora* adapter, std::mutex& guard, const TakePair& take) {
  const auto isPlain = [](const ggml_tensor* matrix) {
    return ggml_is_matrix(matrix) && !ggml_is_empty(matrix) &&
           (matrix->type == GGML_TYPE_F32 || ggml_get_type_traits(matrix->type)->to_float);
  };
  decltype(adapter->ab_map) rest;
  for (const auto& [name, pair] : adapter->ab_map) {
    if (isPlain(pair.a) && isPlain(pair.b) && !name.ends_with("token_embd.weight") &&
        ggml_is_matrix(adapter->model->get_tensor(name.c_str()))) {
      take(name, *pair.a, *pair.b, pair.get_scale(adapter->alpha, 1));
    } else {
      rest.emplace(name, pair);
    }
  }
  if (rest.empty()) adapter->bufs.clear();
  const std::scoped_lock lock(guard);
  adapter->ab_map = std::move(rest);
}

std::map<ggml_backend_buffer_type_t, size_t> weightBytes(const llama_model* model) {
  return model->memory_breakdown();
}

Normalizer normalizer(const llama_vocab* vocab) {
  return {vocab->get_normalizer_opts().lowercase, vocab->get_normalizer_opts().strip_accents};
}

llama_token unknownToken(const llama_vocab* vocab) { return vocab->token_unk(); }

const ggml_tensor* outputMatrix(const llama_model* model) {
  const ggml_tensor* matrix = model->output;
  const int64_t tokens = llama_vocab_n_tokens(llama_model_get_vocab(model));
  return matrix && matrix->ne[1] == tokens ? matrix : nullptr;
}

size_t bytesEachToken(const llama_model* model) {
  size_t bytes = model->output ? ggml_nbytes(model->output) : 0;
  for (const auto& [name, tensor] : model->tensors_by_name) {
    if (!name.starts_with("blk.")) continue;
    const bool isExperts = name.ends_with("_exps.weight");
    bytes += isExperts ? tensor->nb[2] * model->hparams.n_expert_used_max() : ggml_nbytes(tensor);
  }
  return bytes;
}

bool usesGpu(const llama_model* model) { return !model->devices.empty(); }

bool isCausal(const llama_model* model) { return model->hparams.causal_attn; }

bool hasLearnedPositions(const llama_model* model) { return model->pos_embd != nullptr; }

bool sumsAcrossTexts(const llama_model* model) {
  // Attention with a relative bias is never fused, and a reranker may take the mean of its tokens.
  return model->hparams.n_rel_attn_bkts > 0 ||
         (ownPooling(model) == LLAMA_POOLING_TYPE_RANK &&
          model->hparams.pooling_type_cls == LLAMA_POOLING_TYPE_MEAN);
}

enum llama_pooling_type ownPooling(const llama_model* model) { return model->hparams.pooling_type; }

bool headsDivideInto(const llama_model* model, ggml_type type, bool values) {
  const llama_hparams& shape = model->hparams;
  for (uint32_t layer = 0; layer < shape.n_layer(); ++layer) {
    const uint32_t size = values ? shape.n_embd_head_v(layer) : shape.n_embd_head_k(layer);
    if (size % ggml_blck_size(type) != 0) return false;
  }
  return true;
}

double cacheBytesPerToken(const llama_model* model, ggml_type keys, ggml_type values,
                          bool withSlidingLayers) {
  const auto bytesEach = [](ggml_type type) {
    return static_cast<double>(ggml_type_size(type)) / static_cast<double>(ggml_blck_size(type));
  };
  const llama_hparams& shape = model->hparams;
  double bytes = 0;
  for (uint32_t layer = 0; layer < shape.n_layer(); ++layer) {
    if (!shape.has_kv(layer) || shape.is_recr(layer) || (shape.is_swa(layer) && !withSlidingLayers))
      continue;
    bytes += shape.n_embd_k_gqa(layer) * bytesEach(keys);
    if (!shape.is_mla()) bytes += shape.n_embd_v_gqa(layer) * bytesEach(values);
  }
  return bytes;
}

size_t recurrentStateBytes(const llama_model* model) {
  const llama_hparams& shape = model->hparams;
  size_t values = 0;
  for (uint32_t layer = 0; layer < shape.n_layer(); ++layer) {
    if (shape.is_recr(layer) || llama_model_is_recurrent(model))
      values += size_t{shape.n_embd_r()} + shape.n_embd_s();
  }
  return values * sizeof(float);
}

size_t windowBytes(const llama_model* model, ggml_type keys, ggml_type values) {
  const llama_hparams& shape = model->hparams;
  size_t bytes = 0;
  for (uint32_t layer = 0; layer < shape.n_layer(); ++layer) {
    if (!shape.has_kv(layer) || !shape.is_swa(layer)) continue;
    bytes += ggml_row_size(keys, shape.n_embd_k_gqa(layer)) +
             ggml_row_size(values, shape.n_embd_v_gqa(layer));
  }
  return bytes * shape.n_swa;
}

}  // namespace llamarunner::internals
