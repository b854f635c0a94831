#include "schedule/branch_points.h"

#include <algorithm>

namespace llamarunner {

void setBranchPoints(PrefixCache& cache, const Request& request, Sequence& sequence,
                     size_t divergence) {
  std::set<size_t>& points = sequence.branchPoints;
  if (!request.usesCache || !cache.keepsCheckpoints()) return points.clear();
  // Touch the earliest checkpoint last, so that it is evicted last: the most prompts share it.
  std::for_each(points.rbegin(), points.rend(), [&](size_t point) {
    if (point <= sequence.computed) cache.keepCheckpoint(sequence.slot.value(), point);
  });
  points.insert(sequence.computed);
  if (divergence >= sequence.computed + kWorthwhile) points.insert(divergence);
  if (!sequence.isGenerating) points.insert(sequence.tokens.size());
  points.erase(points.begin(), points.lower_bound(kWorthwhile));
}

void addBranchPointFor(const Sequence& waiting, Sequence& sequence) {
  size_t point = wholeChunks(waiting.tokens, commonPrefix(waiting.tokens, sequence.tokens));
  // An identical prompt can share the last token too, since its logits are cached.
  const bool isSame = point == sequence.tokens.size() && point == waiting.tokens.size() &&
                      point == waiting.firstOutput + 1;
  if (!isSame) point = std::min(point, waiting.firstOutput);
  if (point >= std::max(kWorthwhile, sequence.computed + kNearby))
    sequence.branchPoints.insert(point);
}

void passBranchPoints(PrefixCache& cache, Sequence& sequence) {
  std::set<size_t>& points = sequence.branchPoints;
  if (!sequence.slot || points.empty() || *points.begin() > sequence.computed) return;
  cache.checkpoint(*sequence.slot);
  points.erase(points.begin(), points.lower_bound(sequence.computed + kNearby));
}

}  // namespace llamarunner
