// Flash attention over a cache that streams share. ggml's reference gets the same cache as floats,
// because it would round the queries to the cache's type.
#include <llama-batch.h>
#include <llama-kv-cells.h>

#include <numeric>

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

int64_t randomHeadSize(ggml_type cacheType) {
  return ggml_is_quantized(cacheType) ? oneOf({32, 64, 64, 96, 256}) : oneOf({20, 64, 80, 256});
}

// Sequences that share a prefix, in cells that are scattered over one cache.
class Crowd {
 public:
  explicit Crowd(ggml_type type) : type_(type) {
    const int64_t prefix = oneOf({0, 70, 530, 1100}) + between(0, 40);
    for (int32_t sequence = 0; sequence < std::ssize(cellsOf_); ++sequence) {
      std::vector<int32_t>& cells = cellsOf_[sequence];
      const int64_t shared = sequence == 0 ? 0 : prefix - (between(0, 1) * between(0, prefix));
      cells.assign(cellsOf_[0].begin(), cellsOf_[0].begin() + shared);
      const int64_t tokens = isSliced_ ? sliceTokens_ : oneOf({1, 1, 2, 5, 40});
      cells.resize(prefix + between(0, 60) + tokens);
      std::iota(cells.begin() + shared, cells.end(), cellCount_);
      cellCount_ += std::ssize(cells) - shared;
      for (int32_t at = std::ssize(cells) - tokens; at < std::ssize(cells); ++at)
        tokens_.push_back({sequence, at});
    }
    std::vector<int32_t> scattered(cellCount_);
    std::iota(scattered.begin(), scattered.end(), 0);
    std::ranges::shuffle(scattered, rng);
    caches_[0].resize(cellCount_);
    for (int32_t sequence = 0; sequence < std::ssize(cellsOf_); ++sequence) {
      for (int32_t position = 0; int32_t& cell : cellsOf_[sequence]) {
        cell = scattered[cell];
        if (caches_[0].is_empty(cell)) caches_[0].pos_set(cell, position);
        caches_[0].seq_add(cell, sequence);
        ++position;
      }
    }
  }

  void check() {
    Cache keys{type_, size_, kvHeads_, cellCount_, 1};
    Cache values{type_, size_, kvHeads_, cellCount_, 1};
    Floats queries = noise(size_ * heads_ * tokens_.size());
    const int64_t slices = isSliced_ ? std::ssize(cellsOf_) : 1;
    const Floats ours = attend(keys, values, queries, tokens_, slices, true);
    const Floats theirs = attend(keys, values, queries, tokens_, slices, false);
    for (size_t at = 0; at < ours.size(); ++at)
      require(std::abs(ours[at] - theirs[at]) < 5e-5F, "the attention of a crowd differs");
    for (const int64_t one : {between(0, std::ssize(tokens_) - 1), std::ssize(tokens_) - 1}) {
      const auto first = queries.begin() + (one * size_ * heads_);
      Floats query(first, first + (size_ * heads_));
      const Floats alone = attend(keys, values, query, {tokens_[one]}, 1, true);
      require(std::equal(alone.begin(), alone.end(), ours.begin() + (one * alone.size())),
              "the crowd, or the order of the columns, changed a token's result");
    }
  }

 private:
  struct Token {
    int32_t sequence;
    int32_t position;
  };

  // Each slice lists the cells in an order of its own, without those that the window has left.
  std::vector<int32_t> columnsFor(const std::vector<Token>& tokens, int64_t slices) const {
    std::vector<int32_t> cells(cellCount_ * slices);
    for (int64_t slice = 0; slice < slices; ++slice) {
      const auto own = std::span(cells).subspan(slice * cellCount_, cellCount_);
      std::iota(own.begin(), own.end(), 0);
      std::ranges::shuffle(own, rng);
    }
    const int64_t oldest = std::ranges::min(tokens, {}, &Token::position).position - window_ + 1;
    std::ranges::replace_if(
        cells, [&](int32_t cell) { return caches_[0].pos_get(cell) < oldest; }, -1);
    return cells;
  }

  Floats attend(Cache& keys, Cache& values, Floats& queries, std::vector<Token> tokens,
                int64_t slices, bool isOurs) const {
    const int64_t each = std::ssize(tokens) / slices;
    std::vector<int32_t> cellOf = columnsFor(tokens, slices);
    std::vector<ggml_fp16_t> mask;
    std::vector<llama_seq_id*> sequences;
    for (int64_t at = 0; at < std::ssize(tokens); ++at) {
      sequences.push_back(&tokens[at].sequence);
      for (const int32_t cell : std::span(cellOf).subspan(at / each * cellCount_, cellCount_)) {
        const bool isOwn = cell >= 0 && caches_[0].seq_has(cell, tokens[at].sequence);
        const int64_t age = isOwn ? tokens[at].position - caches_[0].pos_get(cell) : -1;
        mask.push_back(ggml_fp32_to_fp16(age >= 0 && age < window_ ? 0 : -INFINITY));
      }
    }
    const auto build = [&](ggml_context* context) {
      ggml_tensor* q = tensorOf(context, queries, GGML_TYPE_F32, size_, heads_, each, slices);
      ggml_tensor* bias = tensorOf(context, mask, GGML_TYPE_F16, cellCount_, each, 1, slices);
      ggml_tensor* cells = tensorOf(context, cellOf, GGML_TYPE_I32, cellCount_, slices);
      ggml_set_input(bias);
      ggml_tensor* op = ggml_flash_attn_ext_rows(
          context, ggml_permute(context, q, 0, 2, 1, 3), keys.tensor(context, !isOurs),
          values.tensor(context, !isOurs), bias, cells, 0.2F, 0, 0);
      if (isOurs) llamarunner::hooks::claimAttention(*op, true);
      llama_ubatch batch{};
      batch.n_tokens = tokens.size();
      batch.seq_id = sequences.data();
      llamarunner::hooks::orderCells(*bias, cells, batch, caches_,
                                     std::vector<uint32_t>(cellsOf_.size()));
      return op;
    };
    return compute(build, isOurs ? between(1, 5) : 1);
  }

  ggml_type type_;
  int64_t size_ = ggml_is_quantized(type_) ? 32 : oneOf({20, 32});
  int64_t kvHeads_ = between(1, 3);
  int64_t heads_ = kvHeads_ * oneOf({1, 2, 3, 7});
  int64_t window_ = oneOf({5000, 5000, 600, 45});
  bool isSliced_ = between(0, 1) == 0;
  int64_t sliceTokens_ = oneOf({1, 1, 3});
  std::vector<std::vector<int32_t>> cellsOf_{static_cast<size_t>(oneOf({1, 2, 4, 8, 19}))};
  int32_t cellCount_ = 0;
  std::vector<Token> tokens_;
  std::vector<llama_kv_cells> caches_{1};
};

}  // namespace

void checkAttention(ggml_type cacheType) {
  if (seed % 2 == 0) Crowd(cacheType).check();
  const bool isPlain = seed % 3 == 0;  // one stream, with no window
  const int64_t tokens = seed % 4 == 0 ? between(9, 70) : between(1, 8);
  const int64_t slices = isPlain ? 1 : oneOf({1, 1, 2});
  const int64_t width = seed % 2 == 0 ? between(1, 150) : between(500, 1300);
  const int64_t kvHeads = between(1, 3);
  const int64_t heads = kvHeads * (seed % 16 == 2 ? 100 : oneOf({1, 1, 2, 3, 4, 7, 16}));
  const bool hasCells = seed % 5 < 2;
  const int64_t cells = width + (hasCells ? between(0, 40) : 0);
  const int64_t keySize = randomHeadSize(cacheType);
  Cache keys{cacheType, keySize, kvHeads, cells, hasCells ? 1 : slices};
  Cache values{seed % 6 == 0 ? GGML_TYPE_F16 : cacheType, oneOf({keySize, keySize, 64}), kvHeads,
               cells, keys.streams};
  const float softCap = oneOf({0, 0, 3});
  const bool hasMask = hasCells || seed % 4 > 1;  // a projector has none
  const float mostAlibi = hasMask ? oneOf({0, 8}) : 0;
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
          values.tensor(context, !isOurs), hasMask ? bias : nullptr,
          hasCells ? tensorOf(context, cellOf, GGML_TYPE_I32, width, slices) : nullptr,
          3 / std::sqrt(static_cast<float>(keySize)), mostAlibi, softCap);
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
