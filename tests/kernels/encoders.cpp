// Rounded products and GELU, against sums of doubles.
#include <ggml-alloc.h>

#include "graphs.h"
#include "ops/encoder_ops.h"
#include "ops/weight_ops.h"

namespace {

void checkRoundedProduct() {
  const int64_t rows = between(1, 90);
  const int64_t columns = between(1, 600);
  const int64_t tokens = between(1, 80);
  Floats weights = noise(rows * columns);
  Floats inputs = noise(tokens * columns);
  // The largest sums, which would show an overflow.
  if (seed % 4 == 0) std::ranges::fill(weights, -65504.0F), std::ranges::fill(inputs, 3.0F);
  std::fill_n(inputs.begin(), columns, 0.0F);
  Bytes halves = quantized(GGML_TYPE_F16, weights, columns);
  ggml_fp16_to_fp32_row(reinterpret_cast<ggml_fp16_t*>(halves.data()), weights.data(),
                        rows * columns);
  const ggml_backend_buffer_ptr buffer(
      ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), 1));
  const auto multiply = [&](int64_t first, int64_t count) {
    Floats some(&inputs[first * columns], &inputs[first * columns] + (count * columns));
    const auto build = [&](ggml_context* context) {
      ggml_tensor* matrix = tensorOf(context, halves, GGML_TYPE_F16, columns, rows);
      matrix->buffer = buffer.get();
      llamarunner::multiplyInPlace(*matrix);
      ggml_tensor* product =
          ggml_mul_mat(context, matrix, tensorOf(context, some, GGML_TYPE_F32, columns, count));
      llamarunner::claimEncoderNode(*product);
      return product;
    };
    return compute(build, between(1, 5));
  };
  const Floats ours = multiply(0, tokens);
  for (int64_t at = 0; at < tokens * rows; ++at) {
    const float* weight = &weights[at % rows * columns];
    const float* input = &inputs[at / rows * columns];
    double sum = 0;
    double weightSquares = 0;
    double inputSquares = 0;
    for (int64_t column = 0; column < columns; ++column) {
      sum += double{weight[column]} * input[column];
      weightSquares += double{weight[column]} * weight[column];
      inputSquares += double{input[column]} * input[column];
    }
    const double usual = std::sqrt(weightSquares * inputSquares / columns);
    require(std::abs(ours[at] - sum) <= 2e-3 * usual, "the product differs");
  }
  const int64_t one = between(0, tokens - 1);
  require(std::ranges::equal(multiply(one, 1), std::span(ours).subspan(one * rows, rows)),
          "a token depends on its batch");
  inputs[between(0, columns - 1)] = NAN;
  require(std::isnan(multiply(0, 1)[0]), "an input's NaN was lost");
  halves[(2 * between(0, columns - 1)) + 1] = 0x7E;
  require(tokens == 1 || std::isnan(multiply(1, 1)[0]), "a weight's NaN was lost");
}

void checkGelu() {
  const int64_t columns = between(1, 70);
  const int64_t rows = between(1, 9);
  Floats values = noise(columns * rows);
  for (float& value : values) value *= rng() % 9 == 0 ? 1e15F : 4;
  const auto build = [&](ggml_context* context) {
    ggml_tensor* node = ggml_gelu(context, tensorOf(context, values, GGML_TYPE_F32, columns, rows));
    llamarunner::claimEncoderNode(*node);
    return node;
  };
  const Floats ours = compute(build, between(1, 5));
  for (size_t at = 0; at < ours.size(); ++at) {
    const double x = values[at];
    const double exact =
        x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + (0.044715 * x * x * x)))) / 2;
    require(std::abs(ours[at] - exact) <= 1e-6 * std::abs(x), "the GELU differs");
  }
}

}  // namespace

void checkEncoderOps() {
  checkRoundedProduct();
  checkGelu();
}
