// Turns the vectors of an input's tokens into its embedding, as sentence-transformers does.
#pragma once

#include <span>

#include "model/model.h"

namespace llamarunner {

// Leaves a vector of zeros as it is.
void scaleToUnitLength(std::span<double> values);

class Pooler {
 public:
  // `asked` replaces the model's own pooling. The layers after it still apply.
  Pooler(const Model& model, std::optional<Pooling> asked);

  size_t width() const { return settings_.widthAfter(pooled_.size()); }
  void add(std::span<const float> token, size_t position);
  // The embedding of the tokens added since the last call. There must be at least one.
  std::vector<double> finish();

 private:
  const PublishedSettings& settings_;
  const std::vector<PoolingMode> modes_;
  const size_t tokenWidth_;
  std::vector<double> pooled_;  // a part for each mode
  double count_ = 0;
  double positionSum_ = 0;
};

}  // namespace llamarunner
