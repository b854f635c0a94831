#include "ops/scaling_op.h"

#include <ggml-impl.h>

#include <algorithm>
#include <span>

#include "hooks/hooks.h"
#include "ops/cpu_backend.h"

namespace llamarunner {
namespace {

class ScalingOp final : public OpHook {
 public:
  tensor_traits* get_tensor_traits(const ggml_tensor* op) override {
    return op->op == GGML_OP_MUL && op->op_params[kIsOurs] != 0 ? this : nullptr;
  }

  // This is memory-bound, so it needs no variant for each instruction set.
  bool compute_forward(ggml_compute_params* params, ggml_tensor* op) override {
    const Range share = workerOf(*params).shareOf(op->ne[1] * op->ne[2]);
    for (int64_t at = share.first; at < share.end; ++at) {
      const int64_t expert = at % op->ne[1];
      const int64_t token = at / op->ne[1];
      const std::span row(rowOf<const float>(*op->src[0], expert, token), op->ne[0]);
      const float factor = *rowOf<const float>(*op->src[1], expert, token);
      std::ranges::transform(row, rowOf<float>(*op, expert, token),
                             [factor](float value) { return value * factor; });
    }
    return true;
  }
};

bool scalesRows(const ggml_tensor& op) {
  if (op.op != GGML_OP_MUL) return false;
  const ggml_tensor& rows = *op.src[0];
  const ggml_tensor& factors = *op.src[1];
  return rows.type == GGML_TYPE_F32 && factors.type == GGML_TYPE_F32 &&
         rows.nb[0] == sizeof(float) && rows.ne[3] == 1 && factors.ne[0] == 1 &&
         factors.ne[1] == rows.ne[1] && factors.ne[2] == rows.ne[2];
}

}  // namespace

ggml_backend_buffer_type_t scalingHook(ggml_backend_dev_t cpu) {
  return listEntryFor<ScalingOp>(cpu);
}

void hooks::claimScalings(ggml_cgraph& graph) {
  for (ggml_tensor* node : std::span(graph.nodes, graph.n_nodes)) {
    if (scalesRows(*node)) node->op_params[kIsOurs] = 1;
  }
}

}  // namespace llamarunner
