#include "kernels/product_group.h"

#include <algorithm>
#include <numeric>

namespace llamarunner {
namespace {

std::byte* alignedScratch(std::byte* scratch) { return Arena(scratch).take<std::byte>(0); }

}  // namespace

ProductGroup::ProductGroup(std::vector<Product> products) : variant_(*chosenVariant()) {
  for (Product& product : products) {
    const auto twin = std::ranges::find_if(members_, [&](const Member& each) {
      return each.product.matrix.type == product.matrix.type &&
             each.product.mayRound == product.mayRound;
    });
    const bool isFirst = twin == members_.end();
    const size_t inputsAt = isFirst ? scratchBytes_ - kCacheLine : twin->inputsAt;
    if (isFirst) scratchBytes_ += GGML_PAD(variant_.inputBytes(product), kCacheLine);
    const int64_t panels =
        product.panels.empty() ? product.matrix.panelCount() : std::ssize(product.panels);
    isRouted_ |= product.isRouted;
    members_.push_back(
        {std::move(product), inputsAt, isFirst, divideUp(panels, variant_.stripPanels), {}});
  }
  if (!isRouted_) findBands();
}

void ProductGroup::findBands() {
  bands_.clear();
  for (Member& member : members_) addBands(member);
}

void ProductGroup::addBands(Member& member) {
  const Product& product = member.product;
  const Matrix& matrix = product.matrix;
  // A counting sort. Expert -1 comes first.
  thread_local std::vector<int32_t> starts;
  starts.assign(product.experts + 3, 0);
  for (int64_t output = 0; output < product.outputs; ++output) {
    const int32_t expert = product.expertOf(output);
    GGML_ASSERT(expert >= -1 && expert < product.experts);
    ++starts[expert + 3];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  member.order.resize(product.outputs);
  for (int32_t output = 0; output < product.outputs; ++output)
    member.order[starts[product.expertOf(output) + 2]++] = output;

  const std::span order(member.order);
  for (const int32_t output : order.first(starts[1]))
    std::fill_n(product.output + (output * matrix.rows), matrix.rows, 0.0F);
  const size_t expertBytes =
      product.isInterleaved ? matrix.interleavedBytes() : matrix.rows * matrix.rowBytes();
  for (int64_t expert = 0; expert < product.experts; ++expert) {
    const int64_t end = starts[expert + 2];
    for (int64_t first = starts[expert + 1]; first < end; first += kBandOutputs) {
      const int64_t task = bands_.empty() ? 0 : bands_.back().tasks.end;
      bands_.push_back({&member,
                        product.weights + (expert * expertBytes),
                        order.subspan(first, std::min(kBandOutputs, end - first)),
                        {task, task + member.strips}});
    }
  }
}

Range ProductGroup::tasksOf(const Worker& worker) const {
  return worker.shareOf(bands_.empty() ? 0 : bands_.back().tasks.end);
}

void ProductGroup::shareOut(int workers) {
  if (isRouted_) findBands();
  if (std::ssize(shares_) != workers) shares_ = std::vector<WorkShare>(workers);
  for (int index = 0; index < workers; ++index) shares_[index].fill(tasksOf({index, workers}));
}

void ProductGroup::prepare(const Worker& worker) const {
  for (const Member& member : members_) {
    if (!member.preparesInputs) continue;
    variant_.prepareInputs(member.product, worker,
                           alignedScratch(worker.scratch) + member.inputsAt);
  }
}

const ProductGroup::Band& ProductGroup::bandOf(int64_t task) const {
  return *std::ranges::upper_bound(bands_, task, {},
                                   [](const Band& band) { return band.tasks.end; });
}

// The weights of as many of these tasks as lie together in memory.
std::span<const std::byte> ProductGroup::firstWeightsOf(Range tasks) const {
  if (tasks.size() <= 0) return {};
  const Band& band = bandOf(tasks.first);
  const Matrix& matrix = band.member->product.matrix;
  if (variant_.stripPanels > 1 || !band.member->product.panels.empty()) return {};
  return {band.weights + ((tasks.first - band.tasks.first) * matrix.panelBytes()),
          overlapOf(tasks, band.tasks).size() * matrix.panelBytes()};
}

void ProductGroup::multiply(Range tasks, Range expected, std::span<const std::byte> next,
                            std::byte* scratch) const {
  while (tasks.size() > 0) {
    const Band& band = bandOf(tasks.first);
    const auto stripsOf = [&](Range some) -> Range {
      const Range own = overlapOf(some, band.tasks);
      return {own.first - band.tasks.first, own.end - band.tasks.first};
    };
    const Range later{band.tasks.end, expected.end};
    variant_.multiply(band.member->product, scratch + band.member->inputsAt,
                      {band.weights, band.outputs, stripsOf(tasks), stripsOf(expected),
                       later.size() > 0 ? firstWeightsOf(later) : next});
    tasks.first = band.tasks.end;
  }
}

void ProductGroup::multiply(const Worker& worker, const ProductGroup* next) {
  std::byte* scratch = alignedScratch(worker.scratch);
  std::span<const std::byte> nextWeights;
  if (next && !next->isRouted_) nextWeights = next->firstWeightsOf(next->tasksOf(worker));
  while (const auto tasks = shares_[worker.index].takeFirst())
    multiply(*tasks, tasksOf(worker), nextWeights, scratch);
  for (int turn = 1; turn < worker.count; ++turn) {
    while (const auto tasks = shares_[(worker.index + turn) % worker.count].takeLast())
      multiply(*tasks, *tasks, {}, scratch);
  }
}

void ProductGroup::compute(const Worker& worker) {
  if (worker.index == 0) shareOut(worker.count);
  prepare(worker);
  worker.waitForAll();
  multiply(worker);
}

}  // namespace llamarunner
