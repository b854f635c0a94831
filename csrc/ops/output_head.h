// The product that gives the logits. It is up to 40% of a small model, and most samplers read only
// a few of its rows.
#pragma once

#include <ggml.h>

#include <array>
#include <memory>

#include "kernels/partial_product.h"

namespace llamarunner {

class OutputHead {
 public:
  // The memory that a sketch of the matrix will take. 0 where one would not pay.
  static size_t sketchBytes(const ggml_tensor* matrix, size_t bytesEachToken);

  // `matrix` may be null.
  OutputHead(const ggml_tensor* matrix, size_t bytesEachToken);

  bool canNarrow() const;
  // The graphs that this thread computes in `work` may leave out the logits that are not wanted.
  // ggml makes the calling thread its first worker, which is the one that plans a product.
  void narrowing(const WantedRows& wanted, const std::function<void()>& work);

  // A sketch is built a little at a time, once a few steps have shown that it would be of use.
  bool isSketching() const;
  void sketchSome();

  // For the first worker, with each product that is a node of its own.
  static std::unique_ptr<PartialProduct> plan(const ggml_tensor& node, Product product);
  static void review(const PartialProduct& product);

 private:
  // For more tokens, the arithmetic takes longer than reading the matrix.
  static constexpr int64_t kMostSketchedTokens = 4;

  const Sketch* sketchFor(const Product& product);

  const ggml_tensor* matrix_;
  std::optional<Sketch> sketch_;
  const WantedRows* wanted_ = nullptr;
  // By the number of tokens: for how many more steps the sketch is not tried.
  std::array<int, kMostSketchedTokens + 1> restingSteps_{};
  int64_t sketchedTokens_ = 0;  // in the current product
  bool hasObserved_ = false;    // in the current step
};

}  // namespace llamarunner
