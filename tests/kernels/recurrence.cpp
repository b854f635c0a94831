// A recurrent layer, in the graph that the engine builds for it, over a cache of several cells.
#include "graphs.h"
#include "hooks/hooks.h"

void checkRecurrence() {
  const int64_t size = 32 * between(1, 4);
  const int64_t keyHeads = between(1, 2);
  const int64_t heads = keyHeads * between(1, 2);
  const int64_t channels = size * ((2 * keyHeads) + heads);
  const int64_t taps = between(2, 5);
  const int64_t tokens = seed % 2 == 0 ? between(1, 4) : between(5, 40);
  const int64_t streams = between(1, 3);
  const int64_t firstCell = between(0, 2);
  const int64_t stateSize = size * size * heads;
  std::vector<int32_t> ids(streams);
  std::iota(ids.begin(), ids.end(), firstCell);
  // The engine gathers the states of idle streams that must move along with the others.
  if (seed % 5 == 0) ids.push_back(between(0, 4));
  if (seed % 3 == 0) std::ranges::generate(ids, [] { return between(0, 4); });
  Floats weights = noise(taps * channels);
  Floats inputs = noise(channels * tokens * streams);
  Floats decays = noise(heads * tokens * streams);
  Floats rates = noise(decays.size());
  for (float& each : decays) each = -std::abs(each) / 4;
  const std::array before = {noise((taps - 1) * channels * 5), noise(stateSize * 5)};

  // Moves the caches on by `count` tokens from `first`. Only one stream can be cut up so.
  const auto step = [&](std::array<Floats, 2>& caches, bool isOurs, int64_t first, int64_t count) {
    const auto build = [&](ggml_context* context, ggml_cgraph* graph) {
      const auto from = [&](Floats& data, int64_t ne0, int64_t ne1, int64_t ne2, int64_t ne3) {
        ggml_tensor* tensor = tensorOf(context, data, GGML_TYPE_F32, ne0, ne1, ne2, ne3);
        tensor->data = &data[first * data.size() / tokens];
        return tensor;
      };
      const auto gather = [&](ggml_tensor* cache) {
        ggml_tensor* all =
            ggml_get_rows(context, cache, tensorOf(context, ids, GGML_TYPE_I32, ids.size()));
        return ggml_view_2d(context, all, cache->ne[0], streams, all->nb[1], 0);
      };
      const auto store = [&](ggml_tensor* states, ggml_tensor* cache) {
        ggml_tensor* cells =
            ggml_view_1d(context, cache, cache->ne[0] * streams, firstCell * cache->nb[1]);
        ggml_tensor* copy = ggml_cpy(context, states, cells);
        ggml_build_forward_expand(graph, copy);
        return copy;
      };
      ggml_tensor* pasts = tensorOf(context, caches[0], GGML_TYPE_F32, (taps - 1) * channels, 5);
      ggml_tensor* past = ggml_reshape_3d(context, gather(pasts), taps - 1, channels, streams);
      ggml_tensor* cache = tensorOf(context, caches[1], GGML_TYPE_F32, stateSize, 5);
      ggml_tensor* joined = ggml_concat(
          context, past, ggml_transpose(context, from(inputs, channels, count, streams, 1)), 0);
      ggml_tensor* tail = ggml_view_3d(context, joined, taps - 1, channels, streams, joined->nb[1],
                                       joined->nb[2], count * sizeof(float));
      ggml_tensor* storedPast = store(tail, pasts);
      ggml_tensor* mixed =
          ggml_ssm_conv(context, joined, tensorOf(context, weights, GGML_TYPE_F32, taps, channels));
      const auto part = [&](int64_t firstHead, int64_t headCount) {
        return ggml_view_4d(context, mixed, size, headCount, count, streams, size * sizeof(float),
                            mixed->nb[1], mixed->nb[2], firstHead * size * sizeof(float));
      };
      ggml_tensor* states = gather(cache);
      ggml_tensor* result = ggml_gated_delta_net(
          context, part(0, keyHeads), ggml_l2_norm(context, part(keyHeads, keyHeads), 1e-6F),
          part(2 * keyHeads, heads), from(decays, 1, heads, count, streams),
          ggml_sigmoid(context, from(rates, 1, heads, count, streams)),
          ggml_reshape_4d(context, states, size, size, heads, streams), 1);
      const int64_t outputs = size * heads * count * streams;
      ggml_tensor* storedStates =
          store(ggml_view_1d(context, result, stateSize * streams, outputs * sizeof(float)), cache);
      ggml_build_forward_expand(graph,
                                ggml_cont(context, ggml_view_1d(context, result, outputs, 0)));
      if (!isOurs) return;
      llamarunner::hooks::claimRecurrentOps(*graph);
      for (const ggml_tensor* node : {mixed, result})
        require(node->op_params[llamarunner::kIsOurs] != 0, "a node was left to the engine");
      for (const ggml_tensor* node : {joined, storedPast, storedStates})
        require((node->flags & GGML_TENSOR_FLAG_COMPUTE) == 0, "a copy is still made");
      for (const ggml_tensor* node : {past->view_src, states->view_src}) {
        require((node->op_params[llamarunner::kIsOurs] != 0) == (std::ssize(ids) == streams),
                "a gathering was wrongly claimed or left");
      }
    };
    return computeGraph(build, between(1, 5));
  };

  const auto areClose = [](const Floats& ours, const Floats& theirs) {
    return std::ranges::equal(ours, theirs,
                              [](float a, float b) { return std::abs(a - b) < 1e-4F; });
  };
  std::array ours = before;
  std::array theirs = before;
  const Floats outputs = step(ours, true, 0, tokens);
  require(areClose(outputs, step(theirs, false, 0, tokens)), "the outputs differ");
  require(ours[0] == theirs[0] && areClose(ours[1], theirs[1]), "the caches differ");
  if (streams > 1) return;
  std::array singly = before;
  for (int64_t token = 0; token < tokens; ++token) {
    const Floats alone = step(singly, true, token, 1);
    ids[0] = static_cast<int32_t>(firstCell);
    require(std::equal(alone.begin(), alone.end(), outputs.begin() + (token * alone.size())),
            "the batch or the threads changed a token's result");
  }
  require(singly == ours, "the batch or the threads changed the caches");
}
