// The tokens that a stack can still choose. A vocabulary may have 250,000, so each field is an
// array of its own, which vector code can read, and only a few are ever sorted.
#pragma once

#include "sampling/cutoff.h"
#include "sampling/logits.h"

namespace llamarunner {

// Sorting more candidates than this takes longer than a pass over the vocabulary.
inline constexpr size_t kLongestShortlist = 2048;

struct Candidates {
  Tokens ids;
  std::vector<float> logits;  // all finite
  // Set by `weigh`: each probability times `total`. The likeliest weighs 1.
  std::vector<float> weights;
  double total = 0;
  size_t selected = 0;  // set by a selector

  size_t size() const { return ids.size(); }
  double probability(size_t index) const { return weights[index] / total; }
  Token chosen() const { return ids[selected]; }

  // Takes every finite logit, in the vocabulary's order.
  void assign(Logits row);
  void assign(const Shortlist& list);
  // Takes one token, as chosen with certainty.
  void assignChosen(Token token);

  float largest() const;
  // Returns the largest logit.
  float weigh();
  // The first `count` by likelihood, with their indices in place of ids.
  Shortlist likeliestIndices(size_t count) const;

  // `isKept` gets each index in turn, and may read the arrays there.
  template <class IsKept>
  void keepIf(const IsKept& isKept) {
    Token* const id = ids.data();
    float* const logit = logits.data();
    size_t kept = 0;
    for (size_t at = 0, count = size(); at < count; ++at) {
      const bool keeps = isKept(at);  // not a branch, which would often be guessed wrong
      id[kept] = id[at];
      logit[kept] = logit[at];
      kept += keeps ? 1 : 0;
    }
    ids.resize(kept);
    logits.resize(kept);
  }
  void keepFrom(float lowestLogit);
  void keepThrough(Cutoff cutoff, std::span<const float> keys);
  void keepLikeliest(size_t count);
  // A seed's draw depends on the order. llama.cpp sorts wherever it ranks, and so do we if it is
  // cheap, so that a seed gives the same token here.
  void sortIfFew();
};

// Leaves out the rivals that had no chance.
TokenLogprobs scoreDraw(const Vocabulary& vocabulary, const Candidates& drawn, size_t rivals);

}  // namespace llamarunner
