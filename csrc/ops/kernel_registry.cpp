#include "ops/kernel_registry.h"

#include <llama-context.h>
#include <llama-graph.h>
#include <llama.h>

#include <algorithm>
#include <string_view>

#include "kernels/variant.h"
#include "ops/attention_op.h"
#include "ops/cpu_backend.h"
#include "ops/recurrent_ops.h"
#include "ops/scaling_op.h"
#include "ops/weight_buffer.h"
#include "ops/weight_ops.h"

namespace llamarunner {

bool hasOwnKernels() { return chosenVariant() != nullptr; }

void registerKernels() {
  if (!hasOwnKernels()) return;
  ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  // The first type that takes a weight gets it. We go before ggml's repacking, but after AMX.
  auto& types = ggml_backend_cpu_get_extra_buffer_types();
  const auto repacking =
      std::ranges::find(types, std::string_view("CPU_REPACK"), ggml_backend_buft_name);
  types.insert(repacking, weightBufferType(cpu));
  // The engine copies its list for weights on first use. Doing that now keeps the hooks out of it.
  const auto listForWeights =
      reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(ggml_backend_reg_get_proc_address(
          ggml_backend_dev_backend_reg(cpu), "ggml_backend_dev_get_extra_bufts"));
  listForWeights(cpu);
  types.push_back(attentionHook(cpu));
  types.push_back(recurrenceHook(cpu));
  types.push_back(scalingHook(cpu));
}

void useOwnOps(llama_context_params& params) {
  // No callback reads this. It only tells our hook in the engine's graph builder to claim ops.
  static char marker;
  if (hasOwnKernels()) params.cb_eval_user_data = &marker;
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

}  // namespace llamarunner
