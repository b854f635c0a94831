// Speculative sampling. A draft model draws a guess from its distribution q. The stream, whose own
// is p, keeps it with probability p / q, and otherwise draws from where p exceeds q. The token is
// then distributed exactly as p, and it is the guess more often than if the two had drawn apart.
//
// That holds only if whether a proposal is used does not depend on which token it drew.
#pragma once

#include <random>

#include "sampling/candidates.h"

namespace llamarunner {

struct Proposal {
  Candidates drawn;
};

// Changes which of its candidates `own` has selected.
void verify(const Proposal& proposal, Candidates& own, std::mt19937& random);

}  // namespace llamarunner
