// ggml's threads meet at a barrier after every node, about 24 times in a dense layer. This rewrites
// a graph as a few stages, and leaves the nodes that it does not know between them as they are.
//
// A stage multiplies a group of products. The worker that finishes last then computes the small
// nodes that follow, such as norms and RoPE, and rounds the next group's inputs. For a few tokens
// that takes less time than the barriers that sharing them would need.
#pragma once

#include <ggml-impl.h>

#include <deque>
#include <memory>

#include "kernels/product_group.h"
#include "ops/cpu_backend.h"

namespace llamarunner {

class StagePlan {
 public:
  StagePlan();

  // The result computes the same as `graph`, until either changes. The product with `outputMatrix`
  // stays a node, because which rows it computes is decided for each step.
  void rewrite(ggml_cgraph& graph, const ggml_tensor* outputMatrix);
  // Call before each computation.
  ggml_cgraph& start();

 private:
  struct Stage {
    StagePlan* plan;
    ProductGroup* products = nullptr;
    const ProductGroup* prefetched = nullptr;
    std::vector<ggml_tensor*> smallNodes;
    ggml_cplan smallPlan{};
    ProductGroup* prepared = nullptr;
    bool preparesTogether = false;  // then the stage does nothing else
    ggml_tensor node{};
  };

  Stage& addStage();
  Stage& addGroup(std::vector<Product> products, const ggml_tensor& input, Stage* open);
  void finish();
  ggml_cgraph graphOf(std::vector<ggml_tensor*>& nodes) const;
  void compute(Stage& stage, const Worker& worker);

  ggml_cgraph graph_{};
  std::vector<ggml_tensor*> nodes_;
  std::deque<Stage> stages_;
  std::deque<ProductGroup> groups_;
  std::vector<std::byte> scratch_;
  std::vector<uint8_t> smallScratch_;
  std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> oneThread_;
  alignas(kCacheLine) std::atomic<int> finishedWorkers_ = 0;
};

}  // namespace llamarunner
