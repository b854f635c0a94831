// Products of the same inputs, such as a layer's queries, keys and values, as one piece of work.
// Those of one type round the inputs once, and the workers share out all their rows together.
#pragma once

#include <vector>

#include "kernels/variant.h"
#include "kernels/work_share.h"

namespace llamarunner {

class ProductGroup {
 public:
  explicit ProductGroup(std::vector<Product> products);

  size_t scratchBytes() const { return scratchBytes_; }

  // These three come in order, with a barrier before the last. One worker calls `shareOut`.
  void shareOut(int workers);
  void prepare(const Worker& worker) const;
  // `next` is the group that the workers multiply after this one, if that is known.
  void multiply(const Worker& worker, const ProductGroup* next = nullptr);

  // All three, for every worker. The group must live until their next barrier.
  void compute(const Worker& worker);

 private:
  struct Member {
    Product product;
    size_t inputsAt;  // in the scratch memory
    bool preparesInputs;
    int64_t strips;
    std::vector<int32_t> order;  // the outputs, sorted by expert
  };

  // A task is one band times one strip.
  struct Band {
    const Member* member;
    const std::byte* weights;
    std::span<const int32_t> outputs;
    Range tasks;
  };

  void findBands();
  void addBands(Member& member);
  const Band& bandOf(int64_t task) const;
  Range tasksOf(const Worker& worker) const;
  std::span<const std::byte> firstWeightsOf(Range tasks) const;
  void multiply(Range tasks, Range expected, std::span<const std::byte> next,
                std::byte* scratch) const;

  const Variant& variant_;
  std::vector<Member> members_;
  size_t scratchBytes_ = kCacheLine;
  bool isRouted_ = false;
  std::vector<Band> bands_;
  std::vector<WorkShare> shares_;  // by worker
};

}  // namespace llamarunner
