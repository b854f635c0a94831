// Products and lookups: with the weights in our buffer, in place, and on ggml's reference path.
#include <ggml-alloc.h>

#include <array>
#include <numeric>

#include "graphs.h"
#include "ops/output_head.h"
#include "ops/weight_buffer.h"
#include "ops/weight_ops.h"

namespace {

using namespace llamarunner;
using Build = std::function<ggml_tensor*(ggml_context*, ggml_tensor* weight)>;

void makeScalesOrdinary(ggml_type type, uint8_t* block) {
  if (type == GGML_TYPE_NVFP4) return;  // its scales have too few bits to be anything else
  if (type == GGML_TYPE_MXFP4) {
    block[0] = between(120, 130);
    return;
  }
  const uint8_t high = between(0x28, 0x2F) | (rng() & 0x80);  // of a 16-bit float
  if (type == GGML_TYPE_IQ1_M) {
    block[53] = (block[53] & 0x0F) | (high << 4);
    block[55] = (block[55] & 0x0F) | (high & 0xF0);
  } else if (type == GGML_TYPE_Q2_K) {
    block[81] = high;
    block[83] = 0x28;
  } else {
    block[blockShapeOf(type).scaleAt() + 1] = high;
    constexpr std::array kWithMinimum{GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q4_1,
                                      GGML_TYPE_Q5_1};
    if (std::ranges::count(kWithMinimum, type) > 0) block[3] = 0x28;
  }
}

// Quantized noise, any bit pattern, or the largest values, which would show a lane's overflow.
Bytes randomWeights(const Matrix& matrix, int64_t experts) {
  // These types' quantizers take seconds to start.
  constexpr std::array kSlow{GGML_TYPE_IQ2_S, GGML_TYPE_IQ2_XS, GGML_TYPE_IQ2_XXS, GGML_TYPE_IQ1_S,
                             GGML_TYPE_IQ1_M};
  if (!ggml_is_quantized(matrix.type) ||
      (seed % 3 == 0 && std::ranges::count(kSlow, matrix.type) == 0))
    return quantized(matrix.type, noise(experts * matrix.rows * matrix.columns), matrix.columns);
  const BlockShape shape = blockShapeOf(matrix.type);
  Bytes bytes(experts * matrix.rows * matrix.rowBytes());
  for (uint8_t* block = bytes.data(); block < bytes.data() + bytes.size(); block += shape.bytes) {
    const uint8_t extreme = std::array<uint8_t, 4>{0x00, 0x7F, 0x80, 0xFF}.at(rng() % 4);
    std::generate_n(block, shape.bytes, [&] { return seed % 3 == 2 ? extreme : rng(); });
    makeScalesOrdinary(matrix.type, block);
  }
  return bytes;
}

// Whole numbers of a power of two, with 127 of them in every block. So it does not matter how ties
// are rounded, which differs among ggml's own kernels, and a 16-bit float holds each exactly.
Floats randomInputs(int64_t rows, int64_t columns, int64_t stride, bool isJittered) {
  Floats values((stride * (rows - 1)) + columns);
  for (int64_t row = 0; row < rows; ++row) {
    int64_t kind = 0;
    float unit = 0;
    for (int64_t at = 0; at < columns; ++at) {
      if (at % 256 == 0) {
        kind = between(-1, 6);
        unit = std::ldexp(1.0F, static_cast<int>(between(-9, -3)));
      }
      float value = kind <= 1 ? 127.0F * kind : between(-126, 126);
      if (kind > 1 && isJittered) value += between(-4, 4) / 10.0F;
      if (kind > 1 && at % 32 == (row + kind) % 32) value = kind % 2 == 0 ? 127 : -127;
      values[(row * stride) + at] = value * unit;
    }
  }
  return values;
}

class Weight {
 public:
  Weight(const Matrix& matrix, const Bytes& bytes, ggml_backend_buffer_type_t type)
      : context_(ggml_init({ggml_tensor_overhead(), nullptr, true})),
        tensor_(ggml_new_tensor_3d(context_.get(), matrix.type, matrix.columns, matrix.rows,
                                   bytes.size() / matrix.rowBytes() / matrix.rows)),
        buffer_(ggml_backend_alloc_ctx_tensors_from_buft(context_.get(), type)) {
    const Interleaving loading(false, false);
    ggml_backend_tensor_set(tensor_, bytes.data(), 0, bytes.size());
  }

  ggml_tensor& tensor() const { return *tensor_; }

  Floats compute(const Build& build, int64_t threads) const {
    return ::compute([&](ggml_context* context) { return build(context, tensor_); }, threads);
  }

 private:
  ggml_context_ptr context_;
  ggml_tensor* tensor_;
  ggml_backend_buffer_ptr buffer_;
};

// Only the order of the floating-point additions differs. Now and then a token's terms all cancel,
// which leaves their rounding errors.
void requireClose(const Floats& ours, const Floats& theirs, size_t rows) {
  const float floor = 1e-7F * std::abs(std::ranges::max(theirs));
  for (size_t first = 0; first < ours.size(); first += rows) {
    float largest = 0;
    for (size_t at = first; at < first + rows; ++at)
      largest = std::max(largest, std::abs(theirs[at]));
    for (size_t at = first; at < first + rows; ++at)
      require(std::abs(ours[at] - theirs[at]) <= (2e-5F * largest) + floor, "the product differs");
  }
}

struct Case {
  ggml_type type;
  ggml_backend_buffer_type_t ourType;
  int64_t experts;
  int64_t block = blockShapeOf(type).columns;
  Matrix matrix{type, between(kPanelRows, 90), block * between(1, 900 / block)};
  Bytes bytes = randomWeights(matrix, experts);
  Weight ours{matrix, bytes, ourType};
  Weight theirs{matrix, bytes, ggml_backend_cpu_buffer_type()};
  int64_t threads = between(1, 5);
  int64_t tokens = seed % 5 == 0 ? between(60, 140) : between(1, 19);

  Floats checkProduct(const Build& product) const {
    const Floats result = ours.compute(product, threads);
    requireClose(result, theirs.compute(product, 1), matrix.rows);

    const Weight inPlace(matrix, bytes, ggml_backend_cpu_buffer_type());
    Bytes exact = bytes;
    inPlace.tensor().data = exact.data();
    multiplyInPlace(inPlace.tensor());
    require(inPlace.compute(product, threads) == result, "the product differs in place");
    return result;
  }

  // Afterwards the panels are on the heap, where the sanitizer sees their ends.
  void checkOtherUses(const Build& product, const Floats& result) const {
    const int64_t offset = between(0, std::ssize(bytes) - 1);
    Bytes part(between(1, std::ssize(bytes) - offset));
    ggml_backend_tensor_get(&ours.tensor(), part.data(), offset, part.size());
    require(std::equal(part.begin(), part.end(), bytes.begin() + offset),
            "the bytes read back differ");
    require(panelsOf(ours.tensor()) == ours.tensor().data, "our own operations moved the panels");

    Floats input = randomInputs(1, matrix.columns, matrix.columns, false);
    const Build ofView = [&](ggml_context* context, ggml_tensor* weight) {
      ggml_tensor* view = ggml_view_2d(context, weight, matrix.columns, (experts * matrix.rows) - 3,
                                       weight->nb[1], 2 * weight->nb[1]);
      return ggml_mul_mat(context, view, tensorOf(context, input, GGML_TYPE_F32, matrix.columns));
    };
    requireClose(ours.compute(ofView, 1), theirs.compute(ofView, 1), (experts * matrix.rows) - 3);
    require(ours.compute(product, threads) == result, "the product changed after a view");
  }

  void checkNarrowed(const Build& product, const Floats& whole) const {
    WantedRows wanted;
    for (int64_t left = between(1, 3); left > 0; --left)
      wanted.listed.push_back(static_cast<int32_t>(between(0, matrix.rows - 1)));
    Floats result;
    OutputHead(&ours.tensor(), 0).narrowing(wanted, [&] {
      result = ours.compute(product, threads);
    });
    for (int64_t at = 0; at < std::ssize(whole); ++at) {
      const bool isWanted = std::ranges::any_of(wanted.listed, [&](int32_t row) {
        return row / kPanelRows == at % matrix.rows / kPanelRows;
      });
      require(result[at] == (isWanted ? whole[at] : -INFINITY), "narrowing changed a row");
    }
  }

  void checkDense() const {
    const int64_t planes = seed % 4 == 0 ? 2 : 1;
    const int64_t stride = matrix.columns + between(0, 3);
    Floats inputs =
        randomInputs(tokens * planes * planes, matrix.columns, stride, ggml_is_quantized(type));
    const auto product = [&](int64_t first, int64_t count, int64_t depth) -> Build {
      return [&, first, count, depth](ggml_context* context, ggml_tensor* weight) {
        ggml_tensor* input =
            ggml_new_tensor_4d(context, GGML_TYPE_F32, matrix.columns, count, depth, depth);
        input->data = inputs.data() + (first * stride);
        input->nb[1] = stride * sizeof(float);
        input->nb[2] = input->nb[1] * count;
        input->nb[3] = input->nb[2] * depth;
        return ggml_mul_mat(context, weight, input);
      };
    };
    const Floats result = checkProduct(product(0, tokens, planes));

    // A few tokens, and each number of passes, take their own ways through the kernel.
    for (const int64_t most : {1, 4, 20}) {
      const int64_t count = between(1, std::min(most, tokens));
      const int64_t first = between(0, tokens - count);
      const Floats part = ours.compute(product(first, count, 1), 1);
      require(std::equal(part.begin(), part.end(), result.begin() + (first * matrix.rows)),
              "the batch changed a token's result");
      checkNarrowed(product(first, count, 1), part);
    }

    std::vector<int32_t> ids{0, static_cast<int32_t>(matrix.rows - 1),
                             static_cast<int32_t>(between(0, matrix.rows - 1))};
    const Build lookup = [&](ggml_context* context, ggml_tensor* weight) {
      return ggml_get_rows(context, weight, tensorOf(context, ids, GGML_TYPE_I32, std::ssize(ids)));
    };
    require(ours.compute(lookup, threads) == theirs.compute(lookup, 1), "the rows differ");
    checkOtherUses(product(0, tokens, planes), result);
  }

  void checkExperts() const {
    const int64_t used = between(1, experts);
    const int64_t inputsEach = between(0, 1) == 0 ? 1 : used;
    Floats inputs =
        randomInputs(tokens * inputsEach, matrix.columns, matrix.columns, ggml_is_quantized(type));
    // As the router leaves them: the first few of each token's ranking.
    std::vector<int32_t> ranking(tokens * experts);
    for (auto first = ranking.begin(); first < ranking.end(); first += experts) {
      std::iota(first, first + experts, seed % 4 == 0 ? -1 : 0);
      std::shuffle(first, first + experts, rng);
    }
    const Build product = [&](ggml_context* context, ggml_tensor* weight) {
      ggml_tensor* ids = tensorOf(context, ranking, GGML_TYPE_I32, experts, tokens);
      return ggml_mul_mat_id(
          context, weight,
          tensorOf(context, inputs, GGML_TYPE_F32, matrix.columns, inputsEach, tokens),
          ggml_view_2d(context, ids, used, tokens, ids->nb[1], 0));
    };
    checkOtherUses(product, checkProduct(product));
  }
};

// Matrices that have no panels, as in an adapter or a router, and stacks of them, as in latent
// attention.
void checkSmallMatrices(ggml_type type) {
  const int64_t block = ggml_blck_size(type);
  const Matrix matrix{type, between(1, 40), block * between(1, 300 / block)};
  const int64_t matrices = between(1, 3);
  const int64_t planes = matrices * between(1, 2);
  const int64_t tokens = between(1, 19);
  Bytes bytes = randomWeights(matrix, matrices);
  const Weight ours(matrix, bytes, ggml_backend_cpu_buffer_type());
  const Weight theirs(matrix, bytes, ggml_backend_cpu_buffer_type());
  ours.tensor().data = bytes.data();
  multiplyInPlace(ours.tensor());
  Floats inputs =
      randomInputs(tokens * planes, matrix.columns, matrix.columns, ggml_is_quantized(type));
  const auto product = [&](int64_t count) -> Build {
    return [&, count](ggml_context* context, ggml_tensor* weight) {
      ggml_tensor* input = tensorOf(context, inputs, GGML_TYPE_F32, matrix.columns, planes, count);
      return ggml_mul_mat(context, weight, ggml_permute(context, input, 0, 2, 1, 3));
    };
  };
  const Floats result = ours.compute(product(tokens), between(1, 5));
  requireClose(result, theirs.compute(product(tokens), 1), result.size());
  const Floats alone = ours.compute(product(1), 1);
  for (int64_t at = 0; at < std::ssize(alone); ++at) {
    require(alone[at] == result[(at / matrix.rows * tokens * matrix.rows) + (at % matrix.rows)],
            "the batch changed a small matrix's result");
  }
}

}  // namespace

void checkProducts(ggml_type type, ggml_backend_buffer_type_t ourType) {
  checkSmallMatrices(type);
  Case{type, ourType, 1}.checkDense();
  Case{type, ourType, between(2, 5)}.checkExperts();
}
