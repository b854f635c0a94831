#include "kernels/partial_product.h"

#include <cmath>

namespace llamarunner {

PartialProduct::PartialProduct(Product product, WantedRows wanted, const Sketch* sketch)
    : product_(std::move(product)),
      wanted_(std::move(wanted)),
      panelCount_(product_.matrix.panelCount()),
      sketch_(wanted_.best > 0 ? sketch : nullptr) {
  for (int64_t at = 0; sketch_ && at < product_.inputs; ++at) {
    inputs_.push_back(sketch_->inputFrom(product_.input(at)));
    if (!std::isfinite(inputs_.back().length + inputs_.back().withMeanRow)) sketch_ = nullptr;
  }
  isWhole_ = !sketch_ && (wanted_.best > 0 || wanted_.listed.empty());
  isChosen_.assign(panelCount_, isWhole_);
  for (const int32_t row : wanted_.listed) choose(row / kPanelRows);
  if (sketch_) {
    outlooks_.resize(product_.outputs * panelCount_);
    round_.emplace(std::vector{sketch_->productOf(inputs_, product_.output)});
    scratch_.resize(round_->scratchBytes());
  } else {
    beginRound();
  }
}

double PartialProduct::computedShare() const {
  return static_cast<double>(std::ranges::count(isChosen_, true)) /
         static_cast<double>(panelCount_);
}

void PartialProduct::clear(Range panels) const {
  const int64_t rows = product_.matrix.rows;
  const Range own = overlapOf({panels.first * kPanelRows, panels.end * kPanelRows}, {0, rows});
  for (int64_t output = 0; output < product_.outputs; ++output)
    std::fill_n(product_.output + (output * rows) + own.first, own.size(), -INFINITY);
}

void PartialProduct::readEstimates(const Worker& worker) {
  const Range share = worker.shareOf(panelCount_);
  for (int64_t output = 0; output < product_.outputs; ++output) {
    const float* sums = product_.output + (output * product_.matrix.rows);
    for (int64_t panel = share.first; panel < share.end; ++panel)
      outlooks_[(output * panelCount_) + panel] = sketch_->outlookOf(panel, inputs_[output], sums);
  }
}

void PartialProduct::choose(int64_t panel) {
  if (!isChosen_[panel]) panels_.push_back(static_cast<int32_t>(panel));
  isChosen_[panel] = true;
}

void PartialProduct::choosePromising() {
  // More than the best need, because estimates are rough and filters refuse some rows.
  const auto count = std::min<size_t>((2 * wanted_.best) + 8, panelCount_);
  std::vector<std::pair<float, int64_t>> heap;
  for (int64_t output = 0; output < product_.outputs; ++output) {
    heap.assign(count, {-INFINITY, 0});
    for (int64_t panel = 0; panel < panelCount_; ++panel) {
      const float estimate = outlooks_[(output * panelCount_) + panel].estimate;
      if (!(estimate > heap[0].first)) continue;
      std::ranges::pop_heap(heap, std::greater());
      heap.back() = {estimate, panel};
      std::ranges::push_heap(heap, std::greater());
    }
    for (const auto& each : heap) choose(each.second);
  }
}

// From the first round's rows. The rest can only raise the true cut.
float PartialProduct::cutFor(int64_t output) const {
  const float* values = product_.output + (output * product_.matrix.rows);
  std::vector<std::pair<float, int32_t>> heap;
  for (const int64_t panel : panels_) {
    const int64_t end = std::min((panel + 1) * kPanelRows, product_.matrix.rows);
    for (int64_t row = panel * kPanelRows; row < end; ++row) {
      if (std::isfinite(values[row])) heap.emplace_back(values[row], row);
    }
  }
  std::ranges::make_heap(heap);
  float reached = INFINITY;
  for (size_t rank = 0; !heap.empty(); heap.pop_back()) {
    std::ranges::pop_heap(heap);
    const auto passes = [&](const auto& filter) { return filter(heap.back().second); };
    if (!std::ranges::all_of(wanted_.filters, passes)) continue;
    if (rank == 0) reached = heap.back().first - wanted_.reach;
    if (++rank == wanted_.best) return std::min(reached, heap.back().first);
  }
  return -INFINITY;
}

void PartialProduct::chooseRest() {
  std::vector<float> cuts(product_.outputs);
  for (int64_t output = 0; output < product_.outputs; ++output) cuts[output] = cutFor(output);
  panels_.clear();
  for (int64_t output = 0; output < product_.outputs; ++output) {
    for (int64_t panel = 0; panel < panelCount_; ++panel) {
      if (!(outlooks_[(output * panelCount_) + panel].bound < cuts[output])) choose(panel);
    }
  }
}

void PartialProduct::beginRound() {
  round_.reset();
  if (!isWhole_ && panels_.empty()) return;
  std::ranges::sort(panels_);
  product_.panels = panels_;
  round_.emplace(std::vector{product_});
  scratch_.resize(round_->scratchBytes());
}

void PartialProduct::compute(Worker worker) {
  const auto computeRound = [&] {
    worker.scratch = scratch_.data();
    if (round_) round_->compute(worker);
  };
  if (!sketch_) {
    if (!isWhole_) clear(worker.shareOf(panelCount_));
    return computeRound();
  }
  computeRound();
  worker.waitForAll();
  readEstimates(worker);
  for (const bool isFirst : {true, false}) {
    worker.waitForAll();
    if (isFirst) clear(worker.shareOf(panelCount_));
    if (worker.index == 0) {
      isFirst ? choosePromising() : chooseRest();
      beginRound();
    }
    worker.waitForAll();
    computeRound();
  }
}

}  // namespace llamarunner
