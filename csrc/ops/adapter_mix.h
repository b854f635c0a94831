// llama.cpp applies one set of adapters to a whole batch. In its place, one node after each product
// adds to each token what that token's own adapters add, so streams need not take turns.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "kernels/low_rank.h"
#include "schedule/request.h"

namespace llamarunner {

// An adapter's part in one product. `factor` is its alpha over its rank.
struct AdapterPart {
  LowRank matrices;
  float factor;
};

// By the name of the model's weight.
using AdapterParts = std::unordered_map<std::string, AdapterPart>;

class AdapterMix {
 public:
  // Adapters get the ids 0, 1 and so on.
  void add(AdapterParts parts);
  // For the steps that follow. Only the slots that have tokens in them matter.
  void setAdapters(size_t slot, const AdapterSet& adapters);
  // The graphs that llama.cpp builds in `work` get our nodes, if its own set of adapters is not
  // empty.
  void during(const std::function<void()>& work);
  // Whether the last step had a product whose rows we could not match with tokens, as we must where
  // their adapters differ. Its results are then wrong.
  bool hasLostTrack() const { return hasLostTrack_; }

  // These two are for the engine's hooks. `wantsOutput` has a flag for each token.
  ggml_tensor* addNode(ggml_context* context, const char* weight, ggml_tensor* input,
                       ggml_tensor* product);
  void startBatch(std::span<const int32_t* const> slots, const int8_t* wantsOutput);

 private:
  // All adapters' parts in one product, by id.
  struct Site {
    AdapterMix* mix;
    std::vector<std::optional<AdapterPart>> parts;
  };

  // Consecutive rows with the same adapters.
  struct Run {
    Range rows;
    const AdapterSet* adapters;
  };

  static void extend(std::vector<Run>& runs, int64_t row, const AdapterSet& adapters);
  void compute(const Site& site, const ggml_tensor& input, const ggml_tensor& output,
               const Worker& worker);

  size_t count_ = 0;
  std::unordered_map<std::string, Site> sites_;
  std::vector<AdapterSet> bySlot_;
  // Of the batch. The last layers may compute only the tokens that give an output.
  std::vector<Run> tokenRuns_;
  std::vector<Run> outputRuns_;
  int64_t tokens_ = 0;
  int64_t outputs_ = 0;
  const AdapterSet* shared_ = nullptr;  // if all its tokens have the same
  std::atomic<bool> hasLostTrack_ = false;
};

}  // namespace llamarunner
