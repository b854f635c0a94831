#pragma once

#include <llama-cpp.h>

#include <map>
#include <optional>

#include "sampling/candidates.h"

namespace llamarunner {

// One entry of `samplers`. It is given at least one candidate, all finite, and leaves the same, so
// that stages can come in any order: the engine's own misbehave on empty, banned or NaN input.
class Stage {
 public:
  // Nothing if the settings make the stage a no-op. `index` is its place in `samplers`.
  static std::optional<Stage> create(const SamplerConfig& config, int index,
                                     const Vocabulary& vocabulary, size_t nCtx);

  int index() const { return index_; }
  bool selects() const;
  // It changes only the logits of tokens in the history, or in `biases`.
  bool isSparse() const;
  const std::map<Token, float>& biases() const { return biases_; }
  // It scales all logits alike, so their order stays.
  bool keepsOrder() const;
  // It does no more than keep this many of the likeliest.
  std::optional<size_t> shortlist() const;

  // Leaves no candidate only if biases ban them all.
  void apply(llama_token_data_array& candidates) const;
  void accept(Token token) const;

 private:
  Stage(SamplerConfig config, int index) : config_(std::move(config)), index_(index) {}
  bool isGreedy() const;
  void transform(llama_token_data_array& candidates) const;

  SamplerConfig config_;
  int index_;
  llama_sampler_ptr sampler_;
  std::map<Token, float> biases_;
};

}  // namespace llamarunner
