// Tokens with adapters of their own, against two of ggml's products for each.
#include <cstring>

#include "graphs.h"
#include "ops/adapter_mix.h"

namespace {

struct Pair {
  int64_t rank;
  Bytes down;
  Bytes up;
};

// In floats, because ggml would round the inputs to suit other weights.
Floats widened(ggml_type type, const Bytes& bytes, int64_t count) {
  Floats values(count);
  if (type == GGML_TYPE_F32) {
    std::memcpy(values.data(), bytes.data(), bytes.size());
  } else {
    ggml_get_type_traits(type)->to_float(bytes.data(), values.data(), count);
  }
  return values;
}

}  // namespace

void checkAdapters(ggml_type type) {
  using namespace llamarunner;
  const int64_t block = ggml_blck_size(type);
  const int64_t inputs = block * between(1, 90 / block);
  const int64_t outputs = between(1, 90);
  const int64_t tokens = between(1, 40);
  const ggml_context_ptr shapes(ggml_init({8 * ggml_tensor_overhead(), nullptr, true}));
  AdapterMix mix;
  std::vector<Pair> pairs;
  for (int id = 0; id < 3; ++id) {
    const int64_t rank = block * between(1, 70 / block);
    Pair& pair = pairs.emplace_back(Pair{rank, quantized(type, noise(rank * inputs), inputs),
                                         quantized(type, noise(outputs * rank), rank)});
    AdapterParts parts;
    parts.emplace("w", AdapterPart{{*tensorOf(shapes.get(), pair.down, type, inputs, rank),
                                    *tensorOf(shapes.get(), pair.up, type, rank, outputs)},
                                   0.5F});
    mix.add(std::move(parts));
  }
  const std::vector<AdapterSet> sets{{}, {{1, 2}}, {{0, 1}, {2, -3}}};
  static constexpr int32_t kSlots[] = {0, 1, 2};
  for (const int32_t slot : kSlots) mix.setAdapters(slot, sets[slot]);
  std::vector<const int32_t*> slots;
  while (std::ssize(slots) < tokens) slots.insert(slots.end(), between(1, 15), &kSlots[rng() % 3]);
  slots.resize(tokens);

  Floats values = noise(tokens * inputs);
  const Floats products = noise(tokens * outputs);
  const auto adapted = [&](int64_t first, int64_t count) {
    Floats in(&values[first * inputs], &values[first * inputs] + (count * inputs));
    Floats out(&products[first * outputs], &products[first * outputs] + (count * outputs));
    mix.startBatch(std::span(slots).subspan(first, count), std::vector<int8_t>(count).data());
    const auto build = [&](ggml_context* context) {
      return mix.addNode(context, "w", tensorOf(context, in, GGML_TYPE_F32, inputs, count),
                         ggml_dup(context, tensorOf(context, out, GGML_TYPE_F32, outputs, count)));
    };
    return compute(build, between(1, 5));
  };
  const Floats together = adapted(0, tokens);
  for (int64_t token = 0; token < tokens; ++token) {
    const std::span ours(&together[token * outputs], outputs);
    require(std::ranges::equal(adapted(token, 1), ours), "a token depends on its batch");
    Floats expected(&products[token * outputs], &products[token * outputs] + outputs);
    Floats in(&values[token * inputs], &values[token * inputs] + inputs);
    for (const auto& [id, scale] : sets[*slots[token]]) {
      const int64_t rank = pairs[id].rank;
      Floats down = widened(type, pairs[id].down, rank * inputs);
      Floats up = widened(type, pairs[id].up, outputs * rank);
      const auto build = [&](ggml_context* context) {
        return ggml_mul_mat(
            context, tensorOf(context, up, GGML_TYPE_F32, rank, outputs),
            ggml_mul_mat(context, tensorOf(context, down, GGML_TYPE_F32, inputs, rank),
                         tensorOf(context, in, GGML_TYPE_F32, inputs)));
      };
      const Floats change = compute(build, 1);
      for (int64_t at = 0; at < outputs; ++at) expected[at] += 0.5F * scale * change[at];
    }
    for (int64_t at = 0; at < outputs; ++at)
      require(std::abs(ours[at] - expected[at]) < 1e-3F, "the outputs differ");
  }
}
