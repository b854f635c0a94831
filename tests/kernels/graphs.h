// Seeded random data, and a way to run a graph on it. Every array is a heap block of its exact
// size, for the sanitizer.
#pragma once

#include <ggml-cpp.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <list>
#include <random>
#include <vector>

#include "ops/cpu_backend.h"

using Floats = std::vector<float>;
using Bytes = std::vector<uint8_t>;

inline unsigned seed = 0;
inline std::mt19937 rng;

inline int64_t between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(rng() % (high - low + 1));
}

inline Floats noise(size_t count) {
  Floats values(count);
  std::normal_distribution<float> normal;
  std::ranges::generate(values, [&] { return normal(rng); });
  return values;
}

inline Bytes quantized(ggml_type type, const Floats& values, int64_t columns) {
  const int64_t rows = std::ssize(values) / columns;
  Bytes bytes(rows * ggml_row_size(type, columns));
  ggml_quantize_chunk(type, values.data(), bytes.data(), 0, rows, columns, nullptr);
  return bytes;
}

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "seed %u: %s\n", seed, what);
  std::exit(1);
}

template <class Array>
ggml_tensor* tensorOf(ggml_context* context, Array& data, ggml_type type, int64_t ne0,
                      int64_t ne1 = 1, int64_t ne2 = 1, int64_t ne3 = 1) {
  ggml_tensor* tensor = ggml_new_tensor_4d(context, type, ne0, ne1, ne2, ne3);
  tensor->data = data.data();
  return tensor;
}

// Whatever our kernels do not take goes ggml's reference path.
inline Floats computeGraph(const std::function<void(ggml_context*, ggml_cgraph*)>& build,
                           int64_t threads,
                           const std::function<ggml_cgraph*(ggml_cgraph&)>& rewrite = nullptr) {
  const ggml_context_ptr context(
      ggml_init({ggml_graph_overhead() + (64 * ggml_tensor_overhead()), nullptr, true}));
  ggml_cgraph* graph = ggml_new_graph(context.get());
  build(context.get(), graph);
  std::list<Floats> results;
  for (int index = 0; index < ggml_graph_n_nodes(graph); ++index) {
    ggml_tensor* node = ggml_graph_node(graph, index);
    if (node->data) continue;
    node->data = node->view_src
                     ? static_cast<char*>(node->view_src->data) + node->view_offs
                     : static_cast<void*>(results.emplace_back(ggml_nelements(node), NAN).data());
  }
  if (rewrite) graph = rewrite(*graph);
  ggml_cplan plan = ggml_graph_plan(graph, static_cast<int>(threads), nullptr);
  Bytes scratch(plan.work_size, 0xFF);
  plan.work_data = scratch.data();
  plan.use_ref = true;
  require(ggml_graph_compute(graph, &plan) == GGML_STATUS_SUCCESS, "the graph failed");
  return results.back();
}

inline Floats compute(const std::function<ggml_tensor*(ggml_context*)>& build, int64_t threads) {
  return computeGraph([&](ggml_context* context,
                          ggml_cgraph* graph) { ggml_build_forward_expand(graph, build(context)); },
                      threads);
}

// Each checks one seed.
void checkProducts(ggml_type type, ggml_backend_buffer_type_t ourType);
void checkAdapters(ggml_type type);
void checkEncoderOps();
void checkAttention(ggml_type cacheType);
void checkRecurrence();
void checkScaling();
void checkSketch(ggml_type type);
void checkStages(ggml_type type);
