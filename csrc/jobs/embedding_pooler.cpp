#include "jobs/embedding_pooler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace llamarunner {
namespace {

std::vector<PoolingMode> modesFor(const PublishedSettings& settings, std::optional<Pooling> asked) {
  if (!asked || asked == Pooling::None) return settings.pooling;
  if (settings.pooling.size() > 1 && !settings.layers.empty())
    throw optionError("pooling", "this model's dense layer needs the model's own pooling");
  if (asked == Pooling::Cls) return {PoolingMode::Cls};
  return {asked == Pooling::Last ? PoolingMode::Last : PoolingMode::Mean};
}

std::vector<double> applyLayer(const DenseLayer& layer, std::vector<double> input) {
  if (layer.normalizesInput) scaleToUnitLength(input);
  input.push_back(1);  // for the bias
  std::vector<double> output(layer.outputs);
  for (size_t row = 0; row < output.size(); ++row) {
    const float* weights = &layer.rows[row * input.size()];
    output[row] = layer.activation(std::inner_product(input.begin(), input.end(), weights, 0.0));
  }
  return output;
}

}  // namespace

void scaleToUnitLength(std::span<double> values) {
  const double length =
      std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  if (length == 0) return;
  for (double& value : values) value /= length;
}

Pooler::Pooler(const Model& model, std::optional<Pooling> asked)
    : settings_(model.published()),
      modes_(modesFor(settings_, asked)),
      tokenWidth_(llama_model_n_embd_out(model.get())),
      pooled_(modes_.size() * tokenWidth_) {}

void Pooler::add(std::span<const float> token, size_t position) {
  const auto place = static_cast<double>(position + 1);
  for (size_t part = 0; part < modes_.size(); ++part) {
    const std::span values(&pooled_[part * tokenWidth_], tokenWidth_);
    const auto combine = [&](auto with) {
      std::ranges::transform(values, token, values.begin(), with);
    };
    const PoolingMode mode = modes_[part];
    if (mode == PoolingMode::WeightedMean) {
      combine([&](double sum, double value) { return sum + (place * value); });
    } else if (count_ == 0 || mode == PoolingMode::Last) {
      std::ranges::copy(token, values.begin());
    } else if (mode == PoolingMode::Max) {
      combine([](double most, double value) { return std::max(most, value); });
    } else if (mode != PoolingMode::Cls) {
      combine(std::plus());
    }
  }
  count_ += 1;
  positionSum_ += place;
}

std::vector<double> Pooler::finish() {
  std::vector<double> values = std::exchange(pooled_, std::vector<double>(pooled_.size()));
  for (size_t part = 0; part < modes_.size(); ++part) {
    double divisor = 1;
    if (modes_[part] == PoolingMode::Mean) divisor = count_;
    if (modes_[part] == PoolingMode::MeanSqrtLength) divisor = std::sqrt(count_);
    if (modes_[part] == PoolingMode::WeightedMean) divisor = positionSum_;
    for (double& value : std::span(values).subspan(part * tokenWidth_, tokenWidth_))
      value /= divisor;
  }
  count_ = positionSum_ = 0;
  for (const DenseLayer& layer : settings_.layers) values = applyLayer(layer, std::move(values));
  values.resize(width());
  return values;
}

}  // namespace llamarunner
