// What the lines that cmake/engine_hooks.py inserts into llama.cpp call. Those files are C++17.
#pragma once

#include <ggml-backend.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "os/memory.h"

class llama_kv_cells;
struct llama_adapter_lora;
struct llama_ubatch;

namespace jinja {
struct context;
struct for_statement;
struct statement;
struct string;
struct value_t;
}  // namespace jinja

namespace llamarunner::hooks {

// Guards every model's list of adapters, which the loader's thread adds to while others read it.
inline std::mutex& adapterListMutex() {
  static auto* mutex = new std::mutex;
  return *mutex;
}

// How many adapters the model had when this one loaded. Hold the mutex to use it.
inline uint64_t& adapterNumber(const llama_adapter_lora* adapter) {
  static auto* numbers = new std::unordered_map<const llama_adapter_lora*, uint64_t>;
  return (*numbers)[adapter];
}

// The engine would add up a stream's adapters in an order that depends on their addresses.
inline auto inLoadOrder(const std::unordered_map<llama_adapter_lora*, float>& scales) {
  std::vector<std::pair<llama_adapter_lora*, float>> sorted(scales.begin(), scales.end());
  if (sorted.size() < 2) return sorted;
  const std::scoped_lock lock(adapterListMutex());
  std::sort(sorted.begin(), sorted.end(),  // NOLINT(modernize-use-ranges)
            [](auto a, auto b) { return adapterNumber(a.first) < adapterNumber(b.first); });
  return sorted;
}

// Zeroes a buffer, so that in RAM it takes no room until it is used.
inline void clearLazily(ggml_backend_buffer_t buffer) {
  if (ggml_backend_buffer_get_type(buffer) != ggml_backend_cpu_buffer_type())
    return ggml_backend_buffer_clear(buffer, 0);
  zeroLazily(ggml_backend_buffer_get_base(buffer), ggml_backend_buffer_get_size(buffer));
}

// Gives the product with what each token's own adapters add to it. See ops/adapter_mix.h.
ggml_tensor* addAdapters(ggml_context* context, const ggml_tensor& weight, ggml_tensor* input,
                         ggml_tensor* product);
// Tells that code which tokens the graph is about to compute.
void startBatch(const llama_ubatch& batch);

// Marks a flash attention for our kernel. See attention_op.cpp.
void claimAttention(ggml_tensor& op, bool isOnCpu);
// Each goes with the filling of a mask, and tells that kernel in which order to add up its columns.
// `cells` has each column's cell, or is null if they are the same. Without a cache, the columns are
// the batch's own tokens.
void orderCells(ggml_tensor& mask, const ggml_tensor* cells, const llama_ubatch& batch,
                const std::vector<llama_kv_cells>& caches,
                const std::vector<uint32_t>& cacheOfSequence);
void orderTokens(ggml_tensor* mask, const llama_ubatch& batch);
// For a mask that is a copy of these rows of another.
void orderLike(ggml_tensor& mask, const ggml_tensor& whole, const std::vector<int32_t>& rows);
// Marks the recurrent layers of a finished graph for our kernels. See recurrent_ops.cpp.
void claimRecurrentOps(ggml_cgraph& graph);
// Likewise for the nodes that scale each row by a factor. See ops/scaling_op.h.
void claimScalings(ggml_cgraph& graph);
// Likewise for a graph that embeds. See ops/encoder_ops.h.
void claimEncoderOps(ggml_cgraph& graph);
// Likewise for the product that gives these logits, if they keep its order. See ops/output_head.h.
void claimOutput(ggml_tensor* logits);
// Moves products of the same input next to each other. See ops/stage_plan.h.
void gatherProducts(ggml_cgraph& graph);

// The rest is for templates, and template_limits.cpp defines it. Each may throw to stop one.

using Value = std::shared_ptr<jinja::value_t>;

// Runs one node of the syntax tree.
Value evaluate(const jinja::statement& node, jinja::context& context);
// The template has read or copied this text.
void touch(const jinja::string& text);
void touch(size_t bytes);
// The node that is running is about to add this much to its result.
void grow(size_t bytes);
void grow(const Value& text);
// Called before each round of a loop but the first. True if the rest would do nothing.
bool isLoopSpent(const jinja::for_statement& loop, jinja::context& scope);
Value keywordArgument(const std::string& name, const Value& value);

// One level of recursion through nested values.
class Nesting {
 public:
  Nesting();
  ~Nesting();
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
};

}  // namespace llamarunner::hooks
