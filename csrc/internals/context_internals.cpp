#include "internals/context_internals.h"

#include <llama-context.h>
#include <llama-ext.h>
#include <llama-kv-cache-iswa.h>
#include <llama-memory-hybrid-iswa.h>
#include <llama-memory-hybrid.h>

#include <algorithm>
#include <span>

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
