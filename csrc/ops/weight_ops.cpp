#include "ops/weight_ops.h"

#include <cstring>
#include <string_view>

#include "kernels/variant.h"
#include "ops/cpu_backend.h"
#include "ops/encoder_ops.h"
#include "ops/output_head.h"
#include "ops/weight_buffer.h"

namespace llamarunner {
namespace {

bool isRouted(const ggml_tensor& op) { return op.op == GGML_OP_MUL_MAT_ID; }

bool isProduct(const ggml_tensor& op) {
  // A hint makes ggml compute a product in another way, such as a Hadamard transform.
  const bool isPlain = op.op == GGML_OP_MUL_MAT && op.op_params[1] == GGML_HINT_NONE;
  return (isRouted(op) || isPlain) && op.src[0]->ne[3] == 1 && ggml_is_contiguous(op.src[0]) &&
         op.src[1]->type == GGML_TYPE_F32 && op.src[1]->nb[0] == sizeof(float) &&
         ggml_is_contiguous(&op) &&
         // Each expert of a token has an input of its own, or all have the same.
         (op.src[1]->ne[1] == op.ne[1] || op.src[1]->ne[1] == 1);
}

bool isLookup(const ggml_tensor& op) {
  return op.op == GGML_OP_GET_ROWS && op.type == GGML_TYPE_F32 && ggml_is_matrix(op.src[0]) &&
         ggml_is_vector(op.src[1]);
}

// The `extra` of a weight that we multiply in ggml's layout.
char inPlace;
// The `extra` of a weight in a dry run, which has no data.
char unloaded;

bool isOurs(const ggml_tensor& op) {
  return isOurProduct(op) || (isLookup(op) && panelsOf(*op.src[0]));
}

// For a product that is not in a stage. The first worker plans it, and tells the others where.
void multiplyAlone(const ggml_tensor& op, const Worker& worker) {
  thread_local std::unique_ptr<PartialProduct> planned;  // outlives a failure of that worker
  PartialProduct*& shared = *Arena(worker.scratch).take<PartialProduct*>(1);
  if (worker.index == 0) {
    planned = OutputHead::plan(op, productOf(op));
    shared = planned.get();
  }
  worker.waitForAll();
  shared->compute(worker);
  if (worker.index == 0) OutputHead::review(*planned);
}

size_t lookupScratchBytes(const Matrix& matrix) { return GGML_PAD(matrix.rowBytes(), kCacheLine); }

void lookUp(const ggml_compute_params& params, const ggml_tensor& op) {
  const Matrix matrix = matrixOf(*op.src[0]);
  const ggml_tensor& ids = *op.src[1];
  std::byte* row =
      static_cast<std::byte*>(params.wdata) + (params.ith * lookupScratchBytes(matrix));
  for (int64_t at = params.ith; at < ids.ne[0]; at += params.nth) {
    const int32_t id = *reinterpret_cast<const int32_t*>(static_cast<const std::byte*>(ids.data) +
                                                         (at * ids.nb[0]));
    GGML_ASSERT(id >= 0 && id < matrix.rows);
    extractRow(matrix, panelsOf(*op.src[0]), id, row);
    if (matrix.type == GGML_TYPE_F32) {
      std::memcpy(rowOf<float>(op, at), row, matrix.rowBytes());
    } else {
      ggml_get_type_traits(matrix.type)->to_float(row, rowOf<float>(op, at), matrix.columns);
    }
  }
}

class WeightOps final : public ggml::cpu::extra_buffer_type, public ggml::cpu::tensor_traits {
 public:
  // The loader asks with a weight that has no data yet. After that, a refusal would abort.
  bool supports_op(ggml_backend_dev_t /*device*/, const ggml_tensor* op) override {
    for (ggml_tensor* operand : op->src) {
      if (operand && (panelsOf(wholeOf(operand)) || wholeOf(operand).extra == &unloaded))
        return true;
    }
    const ggml_tensor& weight = *op->src[0];
    return Interleaving::takes(weight) &&
           (isProduct(*op) ||
            (isLookup(*op) && std::string_view(weight.name) == "token_embd.weight"));
  }

  tensor_traits* get_tensor_traits(const ggml_tensor* op) override {
    for (ggml_tensor* operand : op->src) {
      if (operand && isMultipliedByUs(wholeOf(operand))) return this;
    }
    return nullptr;
  }

  // One thread plans the whole graph before any computes.
  bool work_size(int threads, const ggml_tensor* op, size_t& size) override {
    settleLayouts(*op);
    if (!isOurs(*op)) return false;
    size = isProduct(*op) ? 2 * kCacheLine : threads * lookupScratchBytes(matrixOf(*op->src[0]));
    return true;
  }

  bool compute_forward(ggml_compute_params* params, ggml_tensor* op) override {
    if (!isOurs(*op)) return false;
    if (isProduct(*op)) {
      multiplyAlone(*op, workerOf(*params));
    } else {
      lookUp(*params, *op);
    }
    return true;
  }
};

}  // namespace

ggml_backend_buffer_type_t weightBufferType(ggml_backend_dev_t cpu) {
  static ggml_backend_buffer_type type =
      makeWeightBufferType(cpu, static_cast<ggml::cpu::extra_buffer_type*>(new WeightOps));
  return &type;
}

void multiplyInPlace(ggml_tensor& weight) {
  // Plain host memory leaves `extra` unused.
  if (blockShapeOf(weight.type).columns > 0 && weight.buffer &&
      ggml_backend_buffer_is_host(weight.buffer) && !weight.extra) {
    weight.extra = &inPlace;
  }
}

void markUnloaded(ggml_tensor& weight) {
  if (weight.buffer && isWeightBuffer(ggml_backend_buffer_get_type(weight.buffer)))
    weight.extra = &unloaded;
}

bool isOurProduct(const ggml_tensor& op) {
  return isProduct(op) && isMultipliedByUs(wholeOf(op.src[0]));
}

Product productOf(const ggml_tensor& op) {
  const auto input = [&values = *op.src[1]](int64_t index) {
    const int64_t plane = index / values.ne[1];
    return rowOf<const float>(values, index % values.ne[1], plane % values.ne[2],
                              plane / values.ne[2]);
  };
  const auto expertOf = [&op](int64_t output) {
    // Unless they are routed, the planes of the input are divided evenly among the matrices.
    if (!isRouted(op))
      return static_cast<int32_t>(output / op.ne[1] % op.ne[2] * op.src[0]->ne[2] / op.ne[2]);
    const ggml_tensor* ids = op.src[2];
    return *reinterpret_cast<const int32_t*>(rowOf<char>(*ids, output / ids->ne[0]) +
                                             (output % ids->ne[0] * ids->nb[0]));
  };
  const ggml_tensor& weight = *op.src[0];
  const std::byte* panels = panelsOf(weight);
  return {.matrix = matrixOf(weight),
          .experts = weight.ne[2],
          .weights = panels ? panels : static_cast<const std::byte*>(weight.data),
          .isInterleaved = panels != nullptr,
          .inputs = ggml_nrows(op.src[1]),
          .outputs = ggml_nrows(&op),
          .input = input,
          .expertOf = expertOf,
          .isRouted = isRouted(op),
          .output = static_cast<float*>(op.data),
          .mayRound = mayRound(op)};
}

void settleLayouts(const ggml_tensor& op) {
  for (ggml_tensor* const& operand : op.src) {
    if (!operand || !panelsOf(wholeOf(operand))) continue;
    const bool readsPanels = &operand == op.src && isOurs(op) && panelsOf(*operand);
    if (!readsPanels) restoreEngineLayout(wholeOf(operand));
  }
}

bool isMultipliedByUs(const ggml_tensor& weight) {
  return weight.extra == &inPlace || panelsOf(weight);
}

}  // namespace llamarunner
