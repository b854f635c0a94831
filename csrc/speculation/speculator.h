// Guesses a stream's next tokens: from text that the grammar forces, from what followed the same
// tokens earlier, or from a draft model. The stream's own sampler then chooses each token as it
// always does, so a wrong guess costs time and nothing else.
//
// How far to guess follows from how often each kind of guess has been right in this stream, and
// from what a step costs.
#pragma once

#include <array>

#include "grammar/grammar.h"
#include "speculation/draft_model.h"
#include "speculation/step_cost.h"

namespace llamarunner {

struct DraftBudget {
  size_t streams;  // how many share the next step
  StepCost cost;
  DraftModel* model;
  // The model's state is saved before a draft. If a guess is wrong, the state is put back and the
  // next step computes the right guesses again.
  bool replays;
};

class Speculator {
 public:
  explicit Speculator(const Vocabulary& vocabulary);

  Tokens propose(const Tokens& history, size_t slot, const Grammar* grammar, size_t limit,
                 const DraftBudget& budget);
  // Every sampled token, in order. Guesses too unsure to be sent are scored as well, for free.
  void observe(Token token);

 private:
  // Kinds below these are repeats, by strength.
  static constexpr size_t kForced = 6;
  static constexpr size_t kLastForced = 7;
  static constexpr size_t kLikely = 8;
  static constexpr size_t kFromModel = 9;

  struct Guess {
    Token token;
    size_t kind;
    std::optional<size_t> source;  // where it is copied from, if that is part of a long run
  };

  std::vector<Guess> nextGuesses(const Tokens& history, const Grammar* grammar) const;
  void guessAhead(Tokens history, size_t slot, const Grammar* grammar, size_t limit,
                  const DraftBudget& budget);

  const Vocabulary& vocabulary_;
  std::array<double, kFromModel + 1> hitRates_;
  std::vector<Guess> guesses_;
  std::optional<size_t> copyingFrom_;
  size_t observed_ = 0;
  size_t proposals_ = 0;
};

}  // namespace llamarunner
