#include "ops/attention_op.h"

#include "hooks/hooks.h"
#include "kernels/variant.h"
#include "ops/cpu_backend.h"

namespace llamarunner {
namespace {

class AttentionOp final : public OpHook {
 public:
  tensor_traits* get_tensor_traits(const ggml_tensor* op) override {
    return isOurAttention(*op) ? this : nullptr;
  }

  bool work_size(int threads, const ggml_tensor* op, size_t& size) override {
    size = Attention{*op}.scratchBytes(threads);
    return true;
  }

  bool compute_forward(ggml_compute_params* params, ggml_tensor* op) override {
    chosenVariant()->computeAttention({*op}, workerOf(*params));
    return true;
  }
};

}  // namespace

ggml_backend_buffer_type_t attentionHook(ggml_backend_dev_t cpu) {
  return listEntryFor<AttentionOp>(cpu);
}

bool isOurAttention(const ggml_tensor& op) {
  return op.op == GGML_OP_FLASH_ATTN_EXT && op.op_params[kIsOurs] != 0 &&
         Attention{op}.isSupported();
}

void hooks::claimAttention(ggml_tensor& op, bool isOnCpu) {
  op.op_params[kIsOurs] = 1;
  if (!isOnCpu || !Attention{op}.isSupported()) return;
  // The engine would copy all of a 32-bit cache to 16 bits at every step.
  for (const int operand : {1, 2}) {
    ggml_tensor* source = op.src[operand]->src[0];
    if (op.src[operand]->op == GGML_OP_CPY && source->type == GGML_TYPE_F32 &&
        source->nb[0] == sizeof(float)) {
      op.src[operand] = source;
    }
  }
}

}  // namespace llamarunner
