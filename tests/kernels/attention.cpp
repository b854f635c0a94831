// Flash attention over a cache that streams share. ggml's reference gets the same cache as floats,
// because it would round the queries to the cache's type.
#include "graphs.h"
#include "hooks/hooks.h"

namespace {

int64_t oneOf(std::initializer_list<int64_t> choices) {
  return choices.begin()[between(0, std::ssize(choices) - 1)];
}

struct Cache {
  ggml_type type;
  int64_t size;
  int64_t heads;
  int64_t cells;
  int64_t streams;
  Floats floats = noise(size * heads * cells * streams);
  Bytes bytes = quantized(type, floats, size);

  ggml_tensor* tensor(ggml_context* context, bool asFloats) {
    if (type != GGML_TYPE_F32)
      ggml_get_type_traits(type)->to_float(bytes.data(), floats.data(), std::ssize(floats));
    ggml_tensor* stored =
        asFloats ? tensorOf(context, floats, GGML_TYPE_F32, size, heads, cells, streams)
                 : tensorOf(context, bytes, type, size, heads, cells, streams);
    return ggml_permute(context, stored, 0, 2, 1, 3);
  }
};

// Each token sees the shared prefix and its own stream's cells, up to itself and within the window.
std::vector<ggml_fp16_t> randomMask(int64_t width, int64_t tokens, int64_t slices, bool isPlain) {
  const int64_t streams = isPlain ? 1 : between(1, 4);
  const int64_t prefix = between(0, 1) * between(0, width);
  const int64_t window = isPlain || between(0, 1) == 0 ? width : between(1, width);
  const bool hasBias = !isPlain && seed % 7 == 0;
  std::vector<int64_t> owners(width);
  std::ranges::generate(owners, [&] { return between(0, streams - 1); });
  std::vector<ggml_fp16_t> mask;
  for (int64_t row = 0; row < tokens * slices; ++row) {
    const int64_t last = width - tokens + (row % tokens);
    for (int64_t at = 0; at < width; ++at) {
      const bool isOwn = at < prefix || owners[at] == row % tokens * streams / tokens;
      const float bias = hasBias ? between(-2, 2) : 0;
      mask.push_back(
          ggml_fp32_to_fp16(isOwn && at <= last && at > last - window ? bias : -INFINITY));
    }
  }
  return mask;
}

}  // namespace

void checkAttention(ggml_type cacheType) {
  const bool isPlain = seed % 3 == 0;  // one stream, with no window
  const int64_t tokens = seed % 4 == 0 ? between(9, 70) : between(1, 8);
  const int64_t slices = isPlain ? 1 : oneOf({1, 1, 2});
  const int64_t width = seed % 2 == 0 ? between(1, 150) : between(500, 1300);
  const int64_t kvHeads = between(1, 3);
  const int64_t heads = kvHeads * oneOf({1, 1, 2, 3, 4, 7, 16});
  const bool hasCells = seed % 5 < 2;
  const int64_t cells = width + (hasCells ? between(0, 40) : 0);
  const int64_t keySize = oneOf({32, 64, 64, 96, 256});
  Cache keys{cacheType, keySize, kvHeads, cells, hasCells ? 1 : slices};
  Cache values{seed % 6 == 0 ? GGML_TYPE_F16 : cacheType, oneOf({keySize, keySize, 64}), kvHeads,
               cells, keys.streams};
  const float softCap = oneOf({0, 0, 3});
  Floats sinks = noise(between(0, 1) * heads);
  Floats queries = noise(keySize * heads * tokens * slices);
  std::vector<ggml_fp16_t> mask = randomMask(width, tokens, slices, isPlain);
  std::vector<int32_t> cellOf(width * slices);
  std::ranges::generate(cellOf, [&] { return between(isPlain ? 0 : -1, cells - 1); });

  const auto attend = [&](bool isOurs, int64_t first, int64_t count, int64_t threads) {
    const auto build = [&](ggml_context* context) {
      ggml_tensor* q = tensorOf(context, queries, GGML_TYPE_F32, keySize, heads, count, slices);
      ggml_tensor* bias = tensorOf(context, mask, GGML_TYPE_F16, width, count, 1, slices);
      q->data = &queries[first * heads * keySize];
      bias->data = &mask[first * width];
      ggml_tensor* op = ggml_flash_attn_ext_rows(
          context, ggml_permute(context, q, 0, 2, 1, 3), keys.tensor(context, !isOurs),
          values.tensor(context, !isOurs), bias,
          hasCells ? tensorOf(context, cellOf, GGML_TYPE_I32, width, slices) : nullptr,
          3 / std::sqrt(static_cast<float>(keySize)), 0, softCap);
      if (!sinks.empty())
        ggml_flash_attn_ext_add_sinks(op, tensorOf(context, sinks, GGML_TYPE_F32, heads));
      if (isOurs) llamarunner::hooks::claimAttention(*op, true);
      return op;
    };
    return compute(build, threads);
  };

  const Floats ours = attend(true, 0, tokens, between(1, 5));
  const Floats theirs = attend(false, 0, tokens, 1);
  for (size_t at = 0; at < ours.size(); ++at)
    require(std::abs(ours[at] - theirs[at]) < 5e-5F, "the attention differs");
  require(width < 32 || !isPlain || ours != theirs, "our kernel did not run");
  if (!isPlain) return;
  const int64_t one = between(0, tokens - 1);
  const Floats alone = attend(true, one, 1, between(1, 5));
  require(std::equal(alone.begin(), alone.end(), ours.begin() + (one * alone.size())),
          "the batch or the threads changed a token's result");
}
