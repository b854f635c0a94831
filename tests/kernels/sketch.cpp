// A product that finds its best rows from a sketch, against the whole product.
#include <barrier>
#include <thread>

#include "graphs.h"
#include "kernels/partial_product.h"

namespace sketching {

using namespace llamarunner;

Floats computed(Product product, const WantedRows& wanted, const Sketch* sketch, double* share) {
  Floats output(product.outputs * product.matrix.rows, NAN);
  product.output = output.data();
  PartialProduct partial(product, wanted, sketch);
  const auto count = static_cast<int>(between(1, 4));
  std::barrier barrier(count);
  {
    std::vector<std::jthread> threads;
    for (int index = 0; index < count; ++index) {
      threads.emplace_back([&, index] {
        partial.compute({index, count, nullptr, [&] { barrier.arrive_and_wait(); }});
      });
    }
  }
  if (share) *share = partial.computedShare();
  return output;
}

// As in real models, the rows have much in common, and differ in length.
Floats unevenRows(const Matrix& matrix) {
  Floats values = noise(matrix.rows * matrix.columns);
  const Floats common = noise(matrix.columns);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const float length = row % 50 == 7 ? 0 : between(5, 20) / 10.0F;
    for (int64_t at = 0; at < matrix.columns; ++at) {
      float& value = values[(row * matrix.columns) + at];
      value = (value * length) + (3 * common[at]);
    }
  }
  return values;
}

void requireWanted(std::span<const float> whole, const float* part, const WantedRows& wanted) {
  Floats ranked;
  for (int32_t row = 0; row < std::ssize(whole); ++row) {
    if (wanted.filters[0](row)) ranked.push_back(whole[row]);
  }
  std::ranges::sort(ranked, std::greater());
  const float cut = std::min(ranked[wanted.best - 1], ranked[0] - wanted.reach);
  for (int32_t row = 0; row < std::ssize(whole); ++row) {
    const bool isWanted = whole[row] >= cut || row == wanted.listed[0];
    require(part[row] == whole[row] || (!isWanted && part[row] == -INFINITY), "a row was missed");
  }
}

void check(ggml_type type) {
  const int64_t block = blockShapeOf(type).columns;
  const Matrix matrix{type, between(3000, 3100), block * between(96 / block + 1, 520 / block)};
  const Bytes bytes = quantized(type, unevenRows(matrix), matrix.columns);
  const int64_t tokens = between(1, 4);
  Floats inputs = noise((tokens + 8) * matrix.columns);
  // A few of a hidden state's columns are always large.
  for (size_t at = 5; at < inputs.size(); at += matrix.columns) inputs[at] *= 40;

  Sketch sketch(matrix);
  for (int64_t at = tokens; at < tokens + 8; ++at) sketch.observe(&inputs[at * matrix.columns]);
  while (!sketch.isBuilt()) {
    sketch.buildSome([&](int64_t row, float* values) {
      ggml_get_type_traits(type)->to_float(&bytes[row * matrix.rowBytes()], values, matrix.columns);
    });
  }
  const Product product{.matrix = matrix,
                        .experts = 1,
                        .weights = reinterpret_cast<const std::byte*>(bytes.data()),
                        .inputs = tokens,
                        .outputs = tokens,
                        .input = [&](int64_t at) { return &inputs[at * matrix.columns]; },
                        .expertOf = [](int64_t) { return 0; }};
  const Floats whole = computed(product, {}, nullptr, nullptr);
  const WantedRows wanted{{static_cast<int32_t>(between(0, matrix.rows - 1))},
                          static_cast<size_t>(seed % 2 == 0 ? 1 : between(2, 20)),
                          seed % 4 == 1 ? 60.0F : 0,
                          {[](int32_t row) { return seed % 2 == 0 || row % 3 == 0; }}};
  double share = 1;
  const Floats part = computed(product, wanted, &sketch, &share);
  for (size_t first = 0; first < whole.size(); first += matrix.rows)
    requireWanted(std::span(whole).subspan(first, matrix.rows), &part[first], wanted);
  // On average, since an input whose best row hardly stands out needs many panels.
  static double excess = 0;
  if (wanted.best == 1) excess += (share / tokens) - 0.15;
  require(excess <= 0, "the sketch spared little");

  inputs[0] = NAN;
  computed(product, wanted, &sketch, &share);
  require(share == 1, "an input that is no number was estimated");
}

}  // namespace sketching

void checkSketch(ggml_type type) { sketching::check(type); }
