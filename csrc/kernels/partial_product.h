// A product that computes only the panels with wanted rows.
//
// To find the best rows, it estimates all from a sketch, and computes the most promising. Those set
// a cut, and a second round computes every other panel that could reach it.
#pragma once

#include "kernels/product_group.h"
#include "kernels/sketch.h"
#include "kernels/wanted_rows.h"

namespace llamarunner {

class PartialProduct {
 public:
  // Without a sketch, it finds the best rows by computing all.
  PartialProduct(Product product, WantedRows wanted, const Sketch* sketch);

  // Every worker calls this. It needs no scratch memory of theirs.
  void compute(Worker worker);
  double computedShare() const;

 private:
  void clear(Range panels) const;
  void readEstimates(const Worker& worker);
  void choose(int64_t panel);
  void choosePromising();
  float cutFor(int64_t output) const;
  void chooseRest();
  void beginRound();

  Product product_;
  const WantedRows wanted_;
  const int64_t panelCount_;
  const Sketch* sketch_;  // null unless it is used
  std::vector<Sketch::Input> inputs_;
  std::vector<Sketch::Outlook> outlooks_;  // by output, then by panel
  std::vector<bool> isChosen_;
  std::vector<int32_t> panels_;  // of this round
  bool isWhole_;
  std::optional<ProductGroup> round_;
  std::vector<std::byte> scratch_;
};

}  // namespace llamarunner
