// A model with a running state can only go on from where a copy of that state was made. So a prompt
// is read in slices that end at its branch points, the places where another prompt is likely to
// part from it, and the cache takes a checkpoint at each:
//
//   - where the job says that messages start;
//   - where it took over from the cache, and where it parts from what the cache holds;
//   - where a request that is waiting parts from it;
//   - its end.
#pragma once

#include "schedule/prefix_cache.h"

namespace llamarunner {

// Call once the sequence has a slot. `divergence` is PrefixSearch::divergence from before that.
void setBranchPoints(PrefixCache& cache, const Request& request, Sequence& sequence,
                     size_t divergence);

// Adds the point where `waiting`, which has no slot yet, parts from the sequence.
void addBranchPointFor(const Sequence& waiting, Sequence& sequence);

// Takes a checkpoint if the sequence has reached a branch point.
void passBranchPoints(PrefixCache& cache, Sequence& sequence);

}  // namespace llamarunner
