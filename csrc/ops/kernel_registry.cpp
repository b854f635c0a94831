#include "ops/kernel_registry.h"

#include <llama.h>

#include "kernels/variant.h"
#include "ops/attention_op.h"
#include "ops/cpu_backend.h"
#include "ops/encoder_ops.h"
#include "ops/recurrent_ops.h"
#include "ops/scaling_op.h"
#include "ops/weight_buffer.h"
#include "ops/weight_ops.h"

namespace llamarunner {
namespace {

// Keeps one of ggml's own layouts, such as its repacking or AMX, from the weights of a model that
// uses our kernels. Theirs round one token differently from many.
class UnlessOurs final : public ggml::cpu::extra_buffer_type {
 public:
  explicit UnlessOurs(void* layout) : layout_(*static_cast<extra_buffer_type*>(layout)) {}

  bool supports_op(ggml_backend_dev_t device, const ggml_tensor* op) override {
    return !Interleaving::isUnderWay() && layout_.supports_op(device, op);
  }

  ggml::cpu::tensor_traits* get_tensor_traits(const ggml_tensor* op) override {
    return layout_.get_tensor_traits(op);
  }

 private:
  extra_buffer_type& layout_;
};

}  // namespace

bool hasOwnKernels() { return chosenVariant() != nullptr; }

void registerKernels() {
  if (!hasOwnKernels()) return;
  ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  auto& types = ggml_backend_cpu_get_extra_buffer_types();
  for (ggml_backend_buffer_type_t type : types) {
    if (type && type->context) type->context = new UnlessOurs(type->context);
  }
  types.insert(types.begin(), weightBufferType(cpu));
  // The engine copies its list for weights on first use. Doing that now keeps the hooks out of it.
  const auto listForWeights =
      reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(ggml_backend_reg_get_proc_address(
          ggml_backend_dev_backend_reg(cpu), "ggml_backend_dev_get_extra_bufts"));
  listForWeights(cpu);
  types.push_back(attentionHook(cpu));
  types.push_back(recurrenceHook(cpu));
  types.push_back(scalingHook(cpu));
  types.push_back(geluHook(cpu));
}

void claimNode(ggml_tensor& node) {
  claimEncoderNode(node);
  if (node.op == GGML_OP_FLASH_ATTN_EXT) node.op_params[kIsOurs] = 1;
  if (node.op != GGML_OP_MUL_MAT) return;
  ggml_tensor& matrix = wholeOf(node.src[0]);
  if (ggml_backend_buffer_get_usage(matrix.buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS)
    multiplyInPlace(matrix);
}

void useOwnOps(llama_context_params& params) {
  // No callback reads this. It only tells our hook in the engine's graph builder to claim ops.
  static char marker;
  if (hasOwnKernels()) params.cb_eval_user_data = &marker;
}

}  // namespace llamarunner
