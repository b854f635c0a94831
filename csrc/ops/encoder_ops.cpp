#include "ops/encoder_ops.h"

#include <ggml-impl.h>

#include "hooks/hooks.h"
#include "kernels/variant.h"
#include "ops/cpu_backend.h"

namespace llamarunner {
namespace {

constexpr int kMayRound = kIsOurs - 2;

class GeluOp final : public OpHook {
 public:
  tensor_traits* get_tensor_traits(const ggml_tensor* op) override {
    return op->op == GGML_OP_UNARY && op->op_params[kIsOurs] != 0 ? this : nullptr;
  }

  bool compute_forward(ggml_compute_params* params, ggml_tensor* op) override {
    const Range rows = workerOf(*params).shareOf(ggml_nrows(op));
    chosenVariant()->computeGelu(rowOf<const float>(*op->src[0], rows.first),
                                 rowOf<float>(*op, rows.first), rows.size() * op->ne[0]);
    return true;
  }
};

}  // namespace

ggml_backend_buffer_type_t geluHook(ggml_backend_dev_t cpu) { return listEntryFor<GeluOp>(cpu); }

void claimEncoderNode(ggml_tensor& node) {
  if (node.op == GGML_OP_MUL_MAT) node.op_params[kMayRound] = 1;
  if (node.op != GGML_OP_UNARY || ggml_get_unary_op(&node) != GGML_UNARY_OP_GELU) return;
  const auto isPlain = [](const ggml_tensor& each) {
    return each.type == GGML_TYPE_F32 && ggml_is_contiguous(&each) &&
           each.nb[1] == each.ne[0] * sizeof(float);
  };
  node.op_params[kIsOurs] = isPlain(node) && isPlain(*node.src[0]) ? 1 : 0;
}

bool mayRound(const ggml_tensor& product) { return product.op_params[kMayRound] != 0; }

void hooks::claimEncoderOps(ggml_cgraph& graph) {
  for (ggml_tensor* node : std::span(graph.nodes, graph.n_nodes)) claimEncoderNode(*node);
}

}  // namespace llamarunner
