// Reading rows of logits, without building an entry for every token where that can be avoided.
#pragma once

#include <llama.h>

#include "model/vocabulary.h"

namespace llamarunner {

// A few tokens, in the form that llama.cpp's samplers take.
using Shortlist = std::vector<llama_token_data>;

inline bool isLikelier(const llama_token_data& a, const llama_token_data& b) {
  return a.logit > b.logit || (a.logit == b.logit && a.id < b.id);
}

// The `count` largest finite logits that pass `filter`, largest first.
void selectLikeliest(Logits logits, size_t count, const TokenFilter& filter, Shortlist& result);

// Sets each `p`, as if there were no other tokens.
void setProbabilities(Shortlist& likeliestFirst);

// Subtracted from a logit, this gives its log-probability.
double logSumExp(Logits logits);

ScoredToken scoredToken(const Vocabulary& vocabulary, Token token, double logprob);
TokenLogprobs scoreChoice(const Vocabulary& vocabulary, Logits logits, Token chosen, size_t rivals);

// Classifier-free guidance: moves `logits` away from `negative`.
std::vector<float> guide(Logits logits, Logits negative, float scale);

}  // namespace llamarunner
