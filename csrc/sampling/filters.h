// The samplers that remove or reweight candidates, and have no memory. Each leaves at least one.
#pragma once

#include "sampling/candidates.h"

namespace llamarunner {

void applyTopP(Candidates& candidates, float p, size_t minKeep);
void applyMinP(Candidates& candidates, float p, size_t minKeep);
void applyTopNSigma(Candidates& candidates, float n);
void applyTypical(Candidates& candidates, float p, size_t minKeep);
// Cuts the tail, where the curve of sorted probabilities has flattened out.
void applyTailFree(Candidates& candidates, float z, size_t minKeep);
// Removes all but the least likely of those with a probability of `threshold` or more.
void excludeTopChoices(Candidates& candidates, float threshold, size_t minKeep);
void applyTemperature(Candidates& candidates, float temperature);
// The temperature rises from `lowest` to `highest` with the entropy.
void applyDynamicTemperature(Candidates& candidates, float lowest, float highest, float exponent);

}  // namespace llamarunner
