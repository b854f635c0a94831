#pragma once

#include "base/token_set.h"
#include "sampling/samplers.h"

namespace llamarunner {

// One entry of `samplers`. Its input and output hold at least one candidate, all finite, so that
// stages can come in any order.
struct Stage {
  Sampler sampler;
  int index;     // its place in `samplers`
  bool selects;  // it chooses the token

  // A sparse sampler sees only the tokens of `mayChange`. Leaves no candidate only if biases ban
  // them all.
  void apply(Candidates& candidates, const TokenSet& mayChange) const;
  // For a sparse sampler. A token that it bans stays in the list, at minus infinity.
  void adjust(Shortlist& few) const;
};

}  // namespace llamarunner
