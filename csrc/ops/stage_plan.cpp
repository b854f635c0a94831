#include "ops/stage_plan.h"

#include "hooks/hooks.h"
#include "ops/weight_ops.h"

namespace llamarunner {
namespace {

// One thread gets through this many values in a few microseconds.
constexpr int64_t kFewValues = 16384;
// Moving a product further than this many nodes would keep its output in memory for too long.
constexpr ptrdiff_t kLongestMove = 64;

bool isComputed(const ggml_tensor& node) {
  return !ggml_op_is_empty(node.op) && (node.flags & GGML_TENSOR_FLAG_COMPUTE) != 0 &&
         !ggml_is_empty(&node);
}

bool haveSameInputs(const ggml_tensor& a, const ggml_tensor& b) {
  return a.op == b.op && a.src[1] == b.src[1] && a.src[2] == b.src[2];
}

bool isSmall(const ggml_tensor& node) {
  switch (node.op) {
    case GGML_OP_SET_ROWS:
    case GGML_OP_SUM_ROWS:
    case GGML_OP_TOP_K: return ggml_nelements(node.src[0]) <= kFewValues;
    case GGML_OP_GET_ROWS:
      // A stream's recurrent state hardly ever has to be copied. See recurrent_ops.cpp.
      if (node.op_params[kIsOurs] != 0 && ggml_nrows(&node) == 1) return true;
      [[fallthrough]];
    case GGML_OP_ADD:
    case GGML_OP_ADD_ID:
    case GGML_OP_ARGSORT:
    case GGML_OP_CLAMP:
    case GGML_OP_CONT:
    case GGML_OP_CPY:
    case GGML_OP_DIV:
    case GGML_OP_DUP:
    case GGML_OP_GLU:
    case GGML_OP_L2_NORM:
    case GGML_OP_MUL:
    case GGML_OP_NORM:
    case GGML_OP_RMS_NORM:
    case GGML_OP_ROPE:
    case GGML_OP_SCALE:
    case GGML_OP_SOFT_MAX:
    case GGML_OP_UNARY: return ggml_nelements(&node) <= kFewValues;
    default: return false;
  }
}

ggml_threadpool* newSingleThread() {
  ggml_threadpool_params params = ggml_threadpool_params_default(1);
  return ggml_threadpool_new(&params);
}

}  // namespace

// This comes before the graph's memory is laid out, which depends on the order.
void hooks::gatherProducts(ggml_cgraph& graph) {
  const auto movable = [](const ggml_tensor* node) {
    return (node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID) &&
           node->src[0]->op == GGML_OP_NONE && isComputed(*node);
  };
  ggml_tensor** const end = graph.nodes + graph.n_nodes;
  for (ggml_tensor** last = graph.nodes; last < end; ++last) {
    if (!movable(*last)) continue;
    for (ggml_tensor** next = last + 1; next < end && next - last < kLongestMove; ++next) {
      if (movable(*next) && haveSameInputs(**last, **next)) std::rotate(++last, next, next + 1);
    }
  }
}

StagePlan::StagePlan() : oneThread_(newSingleThread(), ggml_threadpool_free) {}

StagePlan::Stage& StagePlan::addStage() {
  Stage& stage = stages_.emplace_back(Stage{this});
  const ggml_custom_op_params params{[](ggml_tensor* /*node*/, int index, int count, void* data) {
                                       Stage& own = *static_cast<Stage*>(data);
                                       own.plan->compute(own,
                                                         {index, count, own.plan->scratch_.data()});
                                     },
                                     GGML_N_TASKS_MAX, &stage};
  stage.node = {.ne = {1, 1, 1, 1}, .op = GGML_OP_CUSTOM, .flags = GGML_TENSOR_FLAG_COMPUTE};
  ggml_set_op_params(&stage.node, &params, sizeof params);
  nodes_.push_back(&stage.node);
  return stage;
}

StagePlan::Stage& StagePlan::addGroup(std::vector<Product> products, const ggml_tensor& input,
                                      Stage* open) {
  ProductGroup& group = groups_.emplace_back(std::move(products));
  const bool isLarge = ggml_nelements(&input) > kFewValues;
  Stage& before = open && !isLarge ? *open : addStage();
  before.prepared = &group;
  before.preparesTogether = isLarge;
  Stage& stage = addStage();
  stage.products = &group;
  return stage;
}

void StagePlan::rewrite(ggml_cgraph& graph, const ggml_tensor* outputMatrix) {
  graph_ = graph;
  nodes_.clear();
  stages_.clear();
  groups_.clear();
  std::vector<ggml_tensor*> computed;
  for (ggml_tensor* node : std::span(graph.nodes, graph.n_nodes)) {
    settleLayouts(*node);
    if (isComputed(*node)) computed.push_back(node);
  }
  const auto isFused = [&](const ggml_tensor& node) {
    return isOurProduct(node) && node.src[0] != outputMatrix;
  };

  Stage* open = nullptr;  // the last node, if it can take more
  for (auto next = computed.begin(); next != computed.end();) {
    ggml_tensor& node = **next;
    if (isFused(node)) {
      std::vector<Product> products;
      for (; next != computed.end() && isFused(**next) && haveSameInputs(node, **next); ++next)
        products.push_back(productOf(**next));
      open = &addGroup(std::move(products), *node.src[1], open);
    } else if (isSmall(node)) {
      if (!open) open = &addStage();
      open->smallNodes.push_back(*next++);
    } else {
      nodes_.push_back(*next++);
      open = nullptr;
    }
  }
  finish();
}

// It keeps the counts of each node's uses, by which ggml fuses a norm with its weights.
ggml_cgraph StagePlan::graphOf(std::vector<ggml_tensor*>& nodes) const {
  ggml_cgraph graph = graph_;
  graph.nodes = nodes.data();
  graph.n_nodes = static_cast<int>(nodes.size());
  return graph;
}

void StagePlan::finish() {
  graph_ = graphOf(nodes_);
  Stage* before = nullptr;
  for (Stage& stage : stages_) {
    if (stage.products) {
      if (before) before->prefetched = stage.products;
      before = &stage;
      scratch_.resize(std::max(scratch_.size(), stage.products->scratchBytes()));
    }
    if (stage.smallNodes.empty()) continue;
    const ggml_cgraph small = graphOf(stage.smallNodes);
    stage.smallPlan = ggml_graph_plan(&small, 1, oneThread_.get());
    smallScratch_.resize(std::max(smallScratch_.size(), stage.smallPlan.work_size));
  }
}

ggml_cgraph& StagePlan::start() {
  finishedWorkers_ = 0;  // a failure may have ended the last computation within a stage
  return graph_;
}

void StagePlan::compute(Stage& stage, const Worker& worker) {
  if (stage.products) {
    stage.products->multiply(worker, stage.prefetched);
    if (stage.smallNodes.empty() && !stage.prepared) return;
    if (finishedWorkers_.fetch_add(1, std::memory_order_acq_rel) + 1 < worker.count) return;
    finishedWorkers_.store(0, std::memory_order_relaxed);
  } else if (stage.preparesTogether) {
    if (worker.index == 0) stage.prepared->shareOut(worker.count);
    return stage.prepared->prepare(worker);
  } else if (worker.index != 0) {
    return;
  }
  if (!stage.smallNodes.empty()) {
    ggml_cgraph small = graphOf(stage.smallNodes);
    stage.smallPlan.work_data = smallScratch_.data();
    ggml_graph_compute(&small, &stage.smallPlan);
  }
  if (!stage.prepared) return;
  stage.prepared->shareOut(worker.count);
  stage.prepared->prepare({0, 1, worker.scratch});
}

}  // namespace llamarunner
