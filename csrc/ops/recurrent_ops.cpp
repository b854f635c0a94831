// Around each of these operations the engine's graph has copies that cost as much as the work:
//
//   CONCAT(past, inputs) -> SSM_CONV                  and its last columns -> CPY to the cache
//   GET_ROWS(cache, ids) -> GATED_DELTA_NET           and its new states   -> CPY to the cache
//
// Our convolution reads the two parts where they are. Our delta rule updates the cache in place,
// unless the step moves states between cells. The tensors that a claimed node needs for this are
// added to its sources, which keeps the engine from reusing their memory too soon.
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
constexpr int kCache = 7;

int placeOfIds(const ggml_tensor& op) {
  if (op.op == GGML_OP_GET_ROWS) return 1;
  return op.op == GGML_OP_CPY ? 2 : 6;
}

bool statesStay(const ggml_tensor& op) {
  const ggml_tensor* ids = op.src[placeOfIds(op)];
  if (!ids) return false;
  int32_t cell = op.op_params[kFirstCell];
  return std::ranges::all_of(std::span(static_cast<const int32_t*>(ids->data), ids->ne[0]),
                             [&](int32_t id) { return id == cell++; });
}

void joinLastColumns(const ggml_tensor& op, const Worker& worker) {
  const int64_t kept = op.src[0]->ne[0];
  const Range share = worker.shareOf(op.ne[1]);
  for (int64_t stream = 0; stream < op.ne[2]; ++stream) {
    for (int64_t column = op.ne[0] - kept; column < op.ne[0]; ++column) {
      const ggml_tensor& part = *op.src[column < kept ? 0 : 1];
      const char* from = rowOf<const char>(part, share.first, stream) +
                         ((column < kept ? column : column - kept) * part.nb[0]);
      float* to = rowOf<float>(op, share.first, stream) + column;
      for (int64_t left = share.size(); left > 0; --left, from += part.nb[1], to += op.ne[0])
        *to = *reinterpret_cast<const float*>(from);
    }
  }
}

void applyDeltaRule(const ggml_tensor& op, const Worker& worker) {
  DeltaRule job{op};
  job.newStates = static_cast<float*>(op.data) + job.outputCount();
  if (statesStay(op))
    job.oldStates = job.newStates = rowOf<float>(*op.src[kCache], op.op_params[kFirstCell]);
  chosenVariant()->computeDeltaRule(job, worker);
}

class RecurrentOps final : public OpHook {
 public:
  tensor_traits* get_tensor_traits(const ggml_tensor* op) override {
    switch (op->op) {
      case GGML_OP_CONCAT:
      case GGML_OP_SSM_CONV:
      case GGML_OP_GET_ROWS:
      case GGML_OP_GATED_DELTA_NET:
      case GGML_OP_CPY: return op->op_params[kIsOurs] != 0 ? this : nullptr;
      default: return nullptr;
    }
  }

  bool compute_forward(ggml_compute_params* params, ggml_tensor* op) override {
    const Worker worker = workerOf(*params);
    switch (op->op) {
      case GGML_OP_CONCAT: joinLastColumns(*op, worker); return true;
      case GGML_OP_SSM_CONV:
        chosenVariant()->computeConvolution({*op, *op->src[1], *op->src[kPast], *op->src[kInputs]},
                                            worker);
        return true;
      case GGML_OP_GATED_DELTA_NET: applyDeltaRule(*op, worker); return true;
      default: return statesStay(*op);
    }
  }
};

// A node that does work, and the part of a tensor that it reads.
struct Reading {
  ggml_tensor* node;
  const ggml_tensor* part;
};

using Readings = std::vector<Reading>;

void claimConvolution(ggml_tensor& op, const Readings& ofJoined) {
  ggml_tensor& joined = *op.src[0];
  if (joined.op != GGML_OP_CONCAT || joined.op_params[0] != 0 ||
      !Convolution{op, *op.src[1], *joined.src[0], *joined.src[1]}.isSupported()) {
    return;
  }
  op.op_params[kIsOurs] = 1;
  op.src[kPast] = joined.src[0];
  op.src[kInputs] = joined.src[1];
  joined.op_params[kIsOurs] = std::ranges::all_of(ofJoined, [&](const Reading& each) {
    return each.node == &op ||
           (each.part->view_offs == joined.src[1]->ne[0] * sizeof(float) &&
            each.part->ne[0] == joined.src[0]->ne[0] && each.part->nb[1] == joined.nb[1] &&
            each.part->nb[2] == joined.nb[2]);
  });
}

void claimDeltaRule(ggml_tensor& op, const Readings& ofOldStates, Readings ofResult) {
  const DeltaRule job{op};
  if (!job.isSupported()) return;
  op.op_params[kIsOurs] = 1;

  ggml_tensor& gather = wholeOf(op.src[5]);
  const size_t statesAt = job.outputCount() * sizeof(float);
  std::erase_if(ofResult, [&](const Reading& each) {
    return each.part->view_offs + ggml_nbytes(each.part) <= statesAt;
  });
  if (gather.op != GGML_OP_GET_ROWS || ofOldStates.size() != 1 || ofResult.size() != 1) return;
  ggml_tensor& store = *ofResult[0].node;
  ggml_tensor* cache = gather.src[0];
  const size_t bytes = ggml_nbytes(op.src[5]);
  if (store.op != GGML_OP_CPY || store.view_src != &wholeOf(cache) || cache->view_offs != 0 ||
      cache->type != GGML_TYPE_F32 || ggml_nbytes(&gather) != bytes ||
      ggml_nbytes(&store) != bytes || store.src[0]->view_offs != statesAt) {
    return;
  }
  op.src[kCache] = cache;
  for (ggml_tensor* node : {&gather, &op, &store}) {
    node->op_params[kIsOurs] = 1;
    node->op_params[kFirstCell] = static_cast<int32_t>(store.view_offs / cache->nb[1]);
    node->src[placeOfIds(*node)] = gather.src[1];
  }
}

}  // namespace

ggml_backend_buffer_type_t recurrenceHook(ggml_backend_dev_t cpu) {
  return listEntryFor<RecurrentOps>(cpu);
}

void hooks::claimRecurrentOps(ggml_cgraph& graph) {
  const std::span nodes(graph.nodes, graph.n_nodes);
  if (std::ranges::count(nodes, GGML_OP_SSM_CONV, &ggml_tensor::op) == 0) return;
  std::unordered_map<const ggml_tensor*, Readings> readings;
  for (ggml_tensor* node : nodes) {
    if (ggml_op_is_empty(node->op) || ggml_is_empty(node)) continue;
    for (ggml_tensor* part : node->src) {
      if (part) readings[&wholeOf(part)].push_back({node, part});
    }
  }
  for (ggml_tensor* node : nodes) {
    if (node->op == GGML_OP_SSM_CONV) claimConvolution(*node, readings[node->src[0]]);
    if (node->op == GGML_OP_GATED_DELTA_NET)
      claimDeltaRule(*node, readings[&wholeOf(node->src[5])], readings[node]);
  }
}

}  // namespace llamarunner
