#include "ops/output_head.h"

#include <ggml-impl.h>

#include <bit>
#include <cstring>

#include "base/scoped.h"
#include "hooks/hooks.h"
#include "ops/cpu_backend.h"
#include "ops/weight_buffer.h"
#include "ops/weight_ops.h"

namespace llamarunner {
namespace {

// The op parameter with the ratio of logits to the product's outputs. 0 if they only keep its
// order.
constexpr int kGain = kIsOurs - 1;

constexpr int64_t kFewestRows = 16384;
constexpr int64_t kInputsToBalance = 32;
// Until a sketch is built in idle time, it costs nothing. After this many tokens without a pause,
// the rest is likely to repay some time from each step.
constexpr int64_t kInputsBeforeHurrying = 512;
// After a step that had to compute so much anyway, the next few do without the sketch.
constexpr double kMostComputedShare = 0.5;
constexpr int kRestingSteps = 16;

thread_local OutputHead* currentHead = nullptr;

}  // namespace

void hooks::claimOutput(ggml_tensor* logits) {
  float gain = 1;
  for (ggml_tensor* node = logits; node; node = node->src[0]) {
    if (node->op == GGML_OP_MUL_MAT) {
      node->op_params[kIsOurs] = 1;
      node->op_params[kGain] = std::bit_cast<int32_t>(gain);
      return;
    }
    if (node->op == GGML_OP_SCALE && ggml_get_op_params_f32(node, 0) > 0) {
      gain *= ggml_get_op_params_f32(node, 0);
    } else if (node->op == GGML_OP_UNARY && ggml_get_unary_op(node) == GGML_UNARY_OP_TANH) {
      gain = 0;
    } else {
      return;  // such as a bias or an adapter, which change the order
    }
  }
}

size_t OutputHead::sketchBytes(const ggml_tensor* matrix, size_t bytesEachToken) {
  if (!matrix || !hasPanelLayout(matrixOf(*matrix)) || matrix->ne[1] < kFewestRows) return 0;
  const size_t bytes = Sketch::bytesFor(matrixOf(*matrix));
  // It must spare a step a twentieth of its reading, though about a sixth of the matrix is still
  // read.
  return bytes + (bytesEachToken / 25) < ggml_nbytes(matrix) / 6 * 5 ? bytes : 0;
}

OutputHead::OutputHead(const ggml_tensor* matrix, size_t bytesEachToken) : matrix_(matrix) {
  if (canNarrow() && sketchBytes(matrix, bytesEachToken) > 0) sketch_.emplace(matrixOf(*matrix));
}

bool OutputHead::canNarrow() const { return matrix_ && isMultipliedByUs(*matrix_); }

void OutputHead::narrowing(const WantedRows& wanted, const std::function<void()>& work) {
  const Scoped<OutputHead*> current(currentHead, this);
  wanted_ = &wanted;
  hasObserved_ = false;
  work();
  if (hasObserved_ && sketch_ && sketch_->observed() >= kInputsBeforeHurrying) sketchSome();
}

bool OutputHead::isSketching() const {
  return sketch_ && sketch_->observed() >= kInputsToBalance && !sketch_->isBuilt();
}

void OutputHead::sketchSome() {
  if (!sketch_) return;
  const ggml_to_float_t toFloats = ggml_get_type_traits(matrix_->type)->to_float;
  std::vector<std::byte> bytes(matrix_->nb[1]);
  try {
    sketch_->buildSome([&](int64_t row, float* values) {
      ggml_backend_tensor_get(matrix_, toFloats ? static_cast<void*>(bytes.data()) : values,
                              row * bytes.size(), bytes.size());
      if (toFloats) toFloats(bytes.data(), values, matrix_->ne[0]);
    });
  } catch (const std::bad_alloc&) {
    return sketch_.reset();
  }
  if (sketch_->isBuilt()) GGML_LOG_INFO("the output matrix has been sketched\n");
}

const Sketch* OutputHead::sketchFor(const Product& product) {
  if (!sketch_ || product.outputs > kMostSketchedTokens) return nullptr;
  if (!sketch_->isBuilt()) {
    for (int64_t at = 0; at < product.inputs; ++at) sketch_->observe(product.input(at));
    hasObserved_ = true;
    return nullptr;
  }
  if (int& resting = restingSteps_.at(product.outputs); resting > 0) {
    --resting;
    return nullptr;
  }
  sketchedTokens_ = product.outputs;
  return &*sketch_;
}

std::unique_ptr<PartialProduct> OutputHead::plan(const ggml_tensor& node, Product product) {
  OutputHead* head = currentHead;
  if (head) head->sketchedTokens_ = 0;
  if (!head || node.src[0] != head->matrix_)
    return std::make_unique<PartialProduct>(std::move(product), WantedRows(), nullptr);
  WantedRows wanted = *head->wanted_;
  const auto gain = std::bit_cast<float>(node.op_params[kGain]);
  const bool keepsOrder = node.op_params[kIsOurs] != 0 && (gain > 0 || wanted.reach == 0);
  if (gain > 0) wanted.reach /= gain;
  const bool isShort = wanted.best > 0 && wanted.best <= WantedRows::kMostBest;
  const Sketch* sketch = keepsOrder && isShort ? head->sketchFor(product) : nullptr;
  return std::make_unique<PartialProduct>(std::move(product), std::move(wanted), sketch);
}

void OutputHead::review(const PartialProduct& product) {
  OutputHead* head = currentHead;
  if (head && head->sketchedTokens_ > 0 && product.computedShare() > kMostComputedShare)
    head->restingSteps_.at(head->sketchedTokens_) = kRestingSteps;
}

}  // namespace llamarunner
