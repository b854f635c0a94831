#include "internals/context_internals.h"

#include <llama-context.h>
#include <llama-ext.h>
#include <llama-kv-cache-iswa.h>
#include <llama-memory-hybrid-iswa.h>
#include <llama-memory-hybrid.h>

#include <algorithm>
#include <span>

#include "internals/attention_op.h"
#include "internals/weight_buffer.h"

namespace llamarunner::internals {

std::vector<BufferUse> bufferUse(const llama_context* context) {
  std::vector<BufferUse> uses;
  for (const auto& [type, bytes] : llama_get_memory_breakdown(context)) {
    uses.push_back({type, bytes.context, bytes.compute});
  }
  return uses;
}

ContextSwitches switches(const llama_context* context) {
  const llama_cparams& actual = context->get_cparams();
  return {actual.flash_attn, actual.offload_kqv, actual.op_offload};
}

bool isBatchInvariant(const llama_context* context) {
  if (llama_model_n_swa(llama_get_model(context)) > 0) return false;
  ggml_cgraph* graph = context->get_gf_res_reserve()->get_gf();
  const std::span nodes(ggml_graph_nodes(graph), ggml_graph_n_nodes(graph));
  return !nodes.empty() && std::ranges::all_of(nodes, [](const ggml_tensor* node) {
    if (node->op == GGML_OP_FLASH_ATTN_EXT) return isOurAttention(*node);
    return (node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID) ||
           panelsOf(*node->src[0]);
  });
}

CacheClass cacheClass(llama_memory_t memory) {
  if (!memory) return CacheClass::Other;
  // Exact types, because a subclass may keep more.
  const std::type_info& type = typeid(*memory);
  if (type == typeid(llama_kv_cache)) return CacheClass::Plain;
  if (type == typeid(llama_kv_cache_iswa)) return CacheClass::SlidingWindow;
  if (type == typeid(llama_memory_hybrid) || type == typeid(llama_memory_hybrid_iswa))
    return CacheClass::Hybrid;
  return type == typeid(llama_memory_recurrent) ? CacheClass::Recurrent : CacheClass::Other;
}

}  // namespace llamarunner::internals
