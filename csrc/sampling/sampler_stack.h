// Chooses tokens: the grammar first, then the stages in order.
//
// The plain way builds a candidate for every token. Where the stack's order allows, the same result
// comes cheaper: leading biases and penalties touch only their own tokens, and a top-k or greedy
// stage after them takes its few straight from the logits, asking the grammar about those alone.
#pragma once

#include "grammar/grammar.h"
#include "kernels/wanted_rows.h"
#include "sampling/proposal.h"
#include "sampling/stage.h"

namespace llamarunner {

// A guess that the stack picked from a draft model's logits.
struct Imitation {
  Token token;
  double confidence;                 // the draft model's probability for it
  std::optional<Proposal> proposal;  // if it was drawn, and is not just the likeliest
};

class SamplerStack {
 public:
  // Penalties see the prompt too.
  SamplerStack(const Vocabulary& vocabulary, std::vector<SamplerConfig> configs, size_t nCtx,
               const Tokens& prompt);

  // While this is on, only the leading biases and penalties apply, and the likeliest token wins.
  void takeLikeliest(bool isOn) { takesLikeliest_ = isOn; }
  // While this is on, the logits leave one token. The selector takes it without drawing or
  // adapting, so the stream goes on as if the token had been in the prompt.
  void takeForced(bool isOn) { takesForced_ = isOn; }
  // Whether a grammar will be asked about the whole vocabulary.
  bool readsAllTokens() const { return !shortlist_; }
  // The candidates that the token was drawn from. They last until this thread's next call.
  const Candidates& sample(Logits logits, const Grammar* grammar,
                           const Proposal* proposal = nullptr);
  // Picks a guess from a draft model's logits, or nothing if no token is left. A seeded stream
  // never draws its guess at random, as its output must not depend on the guesses.
  std::optional<Imitation> imitate(Logits logits, const Grammar* grammar, bool mayDraw);
  void accept(Token token);
  // Adds the logits that `sample` reads, now and after accepting each guess. False if it may read
  // any.
  bool addWanted(std::span<const Token> guesses, WantedRows& wanted) const;
  // Runs the plain way, and reports what each stage leaves.
  std::vector<StageTrace> trace(Logits logits, const Grammar* grammar, const Tokens& followed);

 private:
  void touch(Token token);
  Logits applySparseHead(Logits logits) const;
  void applyStage(const Stage& stage, Candidates& candidates) const;

  const Vocabulary& vocabulary_;
  std::vector<Stage> stages_;  // the last selects
  bool takesLikeliest_ = false;
  bool takesForced_ = false;
  bool drawsPlainly_ = false;  // it ends in a dist, and is neither greedy nor seeded
  std::optional<std::mt19937> random_;
  size_t sparseHead_ = 0;
  std::optional<size_t> shortlist_;
  bool hasSparseStage_ = false;
  Tokens touched_;  // the tokens that biases and penalties may change
  TokenSet isTouched_;
};

}  // namespace llamarunner
