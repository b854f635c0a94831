#include "internals/head_driver.h"

#include <llama-context.h>
#include <llama-model.h>
#include <speculative.h>

#include <algorithm>

namespace llamarunner::internals {
namespace {

std::span<const int32_t> layersReadBy(const llama_model* head) {
  return {llama_model_target_layer_ids(head), llama_model_target_layer_ids_n(head)};
}

std::string layerMismatch(const llama_model* head, const llama_context* target) {
  const llm_graph_result* graph = target->get_gf_res_reserve();
  const int32_t count = llama_model_n_layer(llama_get_model(target));
  for (const int32_t layer : layersReadBy(head)) {
    const bool isPastLast = layer == count && headKindOf(head) == HeadKind::Eagle3;
    if (layer < 0 || layer > count ||
        !(isPastLast ? graph->get_h_nextn() : graph->get_layer_inp(layer))) {
      return "it reads layer " + std::to_string(layer) + ", which the model does not give out";
    }
  }
  return layersReadBy(head).empty() ? "it names no layer to read" : "";
}

bool readsCacheOf(const llama_hparams& head, const llama_hparams& target) {
  const uint32_t last = target.n_layer() - 1;
  if (head.n_layer_nextn != head.n_layer_all) return false;
  if (last == 0 || !target.is_swa(last - 1) || target.is_swa(last)) return false;
  for (uint32_t layer = 0; layer < head.n_layer_all; ++layer) {
    const uint32_t read = head.is_swa(layer) ? last - 1 : last;
    if (head.n_embd_head_k(layer) != target.n_embd_head_k(read) ||
        head.n_embd_k_gqa(layer) != target.n_embd_k_gqa(read) ||
        head.n_embd_v_gqa(layer) != target.n_embd_v_gqa(read)) {
      return false;
    }
  }
  return true;
}

bool mapsIntoVocabulary(const ggml_tensor& map, int64_t size) {
  if (map.type != GGML_TYPE_I64) return false;
  std::vector<int64_t> tokens(ggml_nelements(&map));
  ggml_backend_tensor_get(&map, tokens.data(), 0, ggml_nbytes(&map));
  return std::ranges::all_of(tokens, [&](int64_t token) { return token >= 0 && token < size; });
}

}  // namespace

HeadKind headKindOf(const llama_model* head) {
  if (head->arch == LLM_ARCH_EAGLE3) return HeadKind::Eagle3;
  if (head->arch == LLM_ARCH_DFLASH) return HeadKind::DFlash;
  return head->arch == LLM_ARCH_GEMMA4_ASSISTANT ? HeadKind::SharedCache : HeadKind::Mtp;
}

std::string headMismatch(const llama_model* head, const llama_context* target) {
  const llama_model* model = llama_get_model(target);
  const HeadKind kind = headKindOf(head);
  const int32_t width = llama_model_n_embd(model);
  const int32_t tokens = llama_vocab_n_tokens(llama_model_get_vocab(model));
  if (llama_vocab_n_tokens(llama_model_get_vocab(head)) != tokens)
    return "its vocabulary has another size";
  const char* otherWidth = "it is for a model of another width";

  if (kind == HeadKind::Mtp || kind == HeadKind::SharedCache) {
    if (model->arch != (kind == HeadKind::Mtp ? head->arch : LLM_ARCH_GEMMA4))
      return "it is for another architecture";
    if (llama_model_n_embd_out(head) != llama_model_n_embd_out(model)) return otherWidth;
    const bool fits = kind == HeadKind::Mtp ? llama_model_n_layer_nextn(head) == 1
                                            : readsCacheOf(head->hparams, model->hparams);
    return fits ? "" : "its layers do not match the model's";
  }
  const bool borrows = !head->tok_embd || !head->output || kind == HeadKind::DFlash;
  if (head->hparams.n_embd_inp_enc() != layersReadBy(head).size() * width ||
      (borrows && llama_model_n_embd(head) != width)) {
    return otherWidth;
  }
  if (head->d2t && (!head->output || !mapsIntoVocabulary(*head->d2t, tokens)))
    return "its table of tokens is damaged";
  if (kind == HeadKind::Eagle3 && llama_model_n_layer(head) != 1) return "it has several layers";
  if (kind == HeadKind::DFlash && llama_vocab_mask(llama_model_get_vocab(head)) < 0)
    return "it has no mask token";
  return layerMismatch(head, target);
}

struct HeadDriver::Parts {
  llama_context* target;
  std::span<const int32_t> layers;
  common_batch batch;
  common_speculative_ptr driver;
};

HeadDriver::HeadDriver(llama_context* head, llama_context* target, int32_t chainLength,
                       float leastProbability) {
  const HeadKind kind = headKindOf(llama_get_model(head));
  common_params_speculative params;
  params.types = {kind == HeadKind::Eagle3   ? COMMON_SPECULATIVE_TYPE_DRAFT_EAGLE3
                  : kind == HeadKind::DFlash ? COMMON_SPECULATIVE_TYPE_DRAFT_DFLASH
                                             : COMMON_SPECULATIVE_TYPE_DRAFT_MTP};
  params.draft.ctx_tgt = target;
  params.draft.ctx_dft = head;
  params.draft.n_max = chainLength;
  params.draft.p_min = leastProbability;
  params.draft.backend_sampling = false;
  parts_ = std::make_unique<Parts>(
      Parts{target, layersReadBy(llama_get_model(head)), common_batch(target),
            common_speculative_ptr(common_speculative_init(params, llama_n_seq_max(target)))});
  if (!parts_->driver) throw std::runtime_error("the engine has no driver for this draft head");
}

HeadDriver::~HeadDriver() {
  parts_->driver.reset();
  llama_context* target = parts_->target;
  llama_set_embeddings_nextn(target, false, false);
  llama_set_embeddings_layer_inp_dev(target, false);
  for (const int32_t layer : parts_->layers) llama_set_embeddings_layer_inp(target, layer, false);
}

bool HeadDriver::follow(std::span<const Row> rows) {
  parts_->batch.clear();
  for (const Row& row : rows)
    parts_->batch.add(row.token, row.position, row.sequence, row.isOutput);
  return common_speculative_process(parts_->driver.get(), parts_->batch);
}

void HeadDriver::accept(llama_seq_id sequence, size_t count) {
  common_speculative_accept(parts_->driver.get(), sequence, count);
}

void HeadDriver::draft(std::span<const Ask> asks) {
  for (const Ask& ask : asks) {
    common_speculative_get_draft_params(parts_->driver.get(), ask.sequence) = {
        .drafting = true,
        .n_max = ask.limit,
        .pos0 = ask.position,
        .id_last = ask.history->back(),
        .prompt = ask.history,
        .result = ask.result};
  }
  common_speculative_draft(parts_->driver.get());
}

std::vector<uint8_t> HeadDriver::carry(llama_seq_id sequence) const {
  std::vector<uint8_t> carry;
  common_speculative_get_state(parts_->driver.get(), sequence, carry);
  return carry;
}

void HeadDriver::setCarry(llama_seq_id sequence, const std::vector<uint8_t>& carry) {
  common_speculative_set_state(parts_->driver.get(), sequence, carry);
}

}  // namespace llamarunner::internals
