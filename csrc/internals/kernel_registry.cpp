#include "internals/kernel_registry.h"

#include <llama.h>

#include <algorithm>
#include <string_view>

#include "internals/attention_op.h"
#include "internals/cpu_backend.h"
#include "internals/recurrent_ops.h"
#include "internals/scaling_op.h"
#include "internals/weight_ops.h"
#include "kernels/variant.h"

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
  // There is no callback to get this. The hook in the engine's graph builder looks for it.
  static char marker;
  if (hasOwnKernels()) params.cb_eval_user_data = &marker;
}

}  // namespace llamarunner
