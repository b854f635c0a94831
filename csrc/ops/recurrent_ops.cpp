// Around each of these operations the engine's graph has copies that cost as much as the work:
//
//   GET_ROWS(cache, ids) -> CONCAT(past, inputs) -> SSM_CONV   and its last columns -> CPY to cache
//   GET_ROWS(cache, ids) -> GATED_DELTA_NET                    and its new states   -> CPY to cache
//
// Ours write their new states straight to the cache. They read the old ones there too, unless the
// step moves states between cells. The tensors that a claimed node needs for this are added to its
// sources, which keeps the engine from reusing their memory too soon.
#include "ops/recurrent_ops.h"

#include <ggml-impl.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "hooks/hooks.h"
#include "kernels/variant.h"
#include "ops/cpu_backend.h"

namespace llamarunner {
namespace {

// The index of the op parameter that holds the first cache cell that the step writes.
constexpr int kFirstCell = kIsOurs - 1;

// Where a claimed node has its further sources.
constexpr int kPast = 2;
constexpr int kInputs = 3;
constexpr int kIds = 6;
constexpr int kCells = 7;

bool statesStay(const ggml_tensor& op) {
  const ggml_tensor* ids = op.src[op.op == GGML_OP_GET_ROWS ? 1 : kIds];
  if (!ids) return false;
  int32_t cell = op.op_params[kFirstCell];
  return std::ranges::all_of(std::span(static_cast<const int32_t*>(ids->data), ids->ne[0]),
                             [&](int32_t id) { return id == cell++; });
}

template <class Job>
Job withCache(Job job) {
  if (const ggml_tensor* cells = job.out.src[kCells])
    job.newStates = static_cast<float*>(cells->data);
  if (statesStay(job.out)) job.oldStates = job.newStates;
  return job;
}

class RecurrentOps final : public OpHook {
 public:
  tensor_traits* get_tensor_traits(const ggml_tensor* op) override {
    switch (op->op) {
      case GGML_OP_SSM_CONV:
      case GGML_OP_GET_ROWS:
      case GGML_OP_GATED_DELTA_NET: return op->op_params[kIsOurs] != 0 ? this : nullptr;
      default: return nullptr;
    }
  }

  bool compute_forward(ggml_compute_params* params, ggml_tensor* op) override {
    if (op->op == GGML_OP_GET_ROWS) return statesStay(*op);
    if (op->op == GGML_OP_SSM_CONV) {
      const Convolution job{*op, *op->src[1], *op->src[kPast], *op->src[kInputs]};
      chosenVariant()->computeConvolution(withCache(job), workerOf(*params));
    } else {
      chosenVariant()->computeDeltaRule(withCache(DeltaRule{*op}), workerOf(*params));
    }
    return true;
  }
};

// A node that does work, and the part of a tensor that it reads.
struct Reading {
  ggml_tensor* node;
  const ggml_tensor* part;
};

using Readings = std::vector<Reading>;
using ReadingsByTensor = std::unordered_map<const ggml_tensor*, Readings>;

void skip(ggml_tensor& node) { node.flags &= ~GGML_TENSOR_FLAG_COMPUTE; }

// Has `op` take over the `store` of its new states, and where it can, the gathering of `old` too.
bool claimCopies(ggml_tensor& op, ggml_tensor* old, ggml_tensor& store,
                 ReadingsByTensor& readings) {
  ggml_tensor& gather = wholeOf(old);
  if (gather.op != GGML_OP_GET_ROWS || store.op != GGML_OP_CPY) return false;
  ggml_tensor* cache = gather.src[0];
  // A second gathering could see the new states too soon, or too late.
  const auto gathers = [](const Reading& each) { return each.node->op == GGML_OP_GET_ROWS; };
  if (store.view_src != &wholeOf(cache) || store.type != GGML_TYPE_F32 ||
      !ggml_is_contiguous(&store) || ggml_nelements(&store) != ggml_nelements(old) ||
      std::ranges::count_if(readings[store.view_src], gathers) != 1) {
    return false;
  }
  op.src[kCells] = store.src[1];
  skip(store);
  if (readings[&gather].size() == 1 && cache->view_offs == 0 &&
      ggml_nbytes(&gather) == ggml_nbytes(&store)) {
    op.src[kIds] = gather.src[1];
    gather.op_params[kIsOurs] = 1;
    gather.op_params[kFirstCell] = op.op_params[kFirstCell] =
        static_cast<int32_t>(store.view_offs / cache->nb[1]);
  }
  return true;
}

void claimConvolution(ggml_tensor& op, ReadingsByTensor& readings) {
  ggml_tensor& joined = *op.src[0];
  if (joined.op != GGML_OP_CONCAT || joined.op_params[0] != 0) return;
  ggml_tensor* past = joined.src[0];
  ggml_tensor* inputs = joined.src[1];
  if (!Convolution{op, *op.src[1], *past, *inputs}.isSupported()) return;
  Readings others = readings[&joined];
  std::erase_if(others, [&](const Reading& each) { return each.node == &op; });
  op.op_params[kIsOurs] = 1;
  op.src[kPast] = past;
  op.src[kInputs] = inputs;
  if (others.size() != 1) return;
  const ggml_tensor& part = *others[0].part;
  const bool isLastColumns = part.view_offs == inputs->ne[0] * sizeof(float) &&
                             ggml_are_same_shape(&part, past) && part.nb[1] == joined.nb[1] &&
                             part.nb[2] == joined.nb[2];
  if (isLastColumns && claimCopies(op, past, *others[0].node, readings)) skip(joined);
}

void claimDeltaRule(ggml_tensor& op, ReadingsByTensor& readings) {
  const DeltaRule job{op};
  if (!job.isSupported()) return;
  op.op_params[kIsOurs] = 1;
  const size_t statesAt = job.outputCount() * sizeof(float);
  Readings ofStates = readings[&op];
  std::erase_if(ofStates, [&](const Reading& each) {
    return each.part->view_offs + ggml_nbytes(each.part) <= statesAt;
  });
  if (ofStates.size() == 1 && ofStates[0].part->view_offs == statesAt)
    claimCopies(op, op.src[5], *ofStates[0].node, readings);
}

}  // namespace

ggml_backend_buffer_type_t recurrenceHook(ggml_backend_dev_t cpu) {
  return listEntryFor<RecurrentOps>(cpu);
}

void hooks::claimRecurrentOps(ggml_cgraph& graph) {
  const std::span nodes(graph.nodes, graph.n_nodes);
  if (std::ranges::count(nodes, GGML_OP_SSM_CONV, &ggml_tensor::op) == 0) return;
  ReadingsByTensor readings;
  for (ggml_tensor* node : nodes) {
    if (ggml_op_is_empty(node->op) || ggml_is_empty(node)) continue;
    for (ggml_tensor* part : node->src) {
      if (part) readings[&wholeOf(part)].push_back({node, part});
    }
  }
  for (ggml_tensor* node : nodes) {
    if (node->op == GGML_OP_SSM_CONV) claimConvolution(*node, readings);
    if (node->op == GGML_OP_GATED_DELTA_NET) claimDeltaRule(*node, readings);
  }
}

}  // namespace llamarunner
