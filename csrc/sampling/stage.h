#pragma once

#include "sampling/samplers.h"

namespace llamarunner {

// One entry of `samplers`. Its input and output hold at least one candidate, all finite, so that
// stages can come in any order: the engine's samplers misbehave on empty, banned or NaN input.
struct Stage {
  Sampler sampler;
  int index;     // its place in `samplers`
  bool selects;  // it chooses the token

  // Leaves no candidate only if biases ban them all.
  void apply(llama_token_data_array& candidates) const;
};

}  // namespace llamarunner
