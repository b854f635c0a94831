#pragma once

#include "schedule/request.h"

namespace llamarunner {

// Copying or waiting for fewer tokens than this saves less than it costs.
inline constexpr size_t kWorthwhile = 16;
// A checkpoint also serves the branch points that follow it by fewer tokens than this. Computing
// those again costs no more than ending a slice and copying the state.
inline constexpr size_t kNearby = 8;

// The prefix cache's record of one slot of the KV cache.
struct CacheSlot {
  Tokens tokens;
  // An id for each token's cell in the KV cache. Slots that share a cell have the same id for it.
  std::vector<uint64_t> cells;
  CacheKey key;
  bool isBusy = false;
  bool isPrivate = false;
  uint64_t lastUsed = 0;
  // The logits after the first `scoredLength` tokens. A repeated prompt reuses them, so a seed
  // gives the same reply; computing the last token alone would round differently.
  SharedLogits scores;
  size_t scoredLength = 0;
  // The running state after the first `undoLength` tokens, or 0: where to return to if a step is
  // abandoned or its draft is wrong.
  Bytes undoState;
  size_t undoLength = 0;

  SharedLogits scoresAtEnd() const { return scoredLength == tokens.size() ? scores : nullptr; }
};

}  // namespace llamarunner
