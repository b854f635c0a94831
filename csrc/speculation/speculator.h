// Guesses a stream's next tokens. Most guesses are free: text that the grammar forces, what
// followed the same tokens earlier in the stream, and the follower table. A drafter is asked for
// the next one only where its better guess is worth its time.
//
// The stream's own sampler then chooses each token, so a wrong guess costs time and nothing else.
// How many are sent follows from each one's chance, which the stream corrects by how often that
// kind has been right, and from what a larger step costs.
#pragma once

#include <array>

#include "sampling/sampler_stack.h"
#include "speculation/drafter.h"
#include "speculation/follower_table.h"
#include "speculation/step_cost.h"

namespace llamarunner {

struct DraftBudget {
  size_t streams;  // how many share the next step
  StepCost cost;
  const Drafter* drafter;
  std::optional<FollowerTable::View> table;  // none for a stream that may not use it
  // The model's state is saved before a draft. If a guess is wrong, the state is put back and the
  // next step computes the right guesses again.
  bool replays;
};

class Speculator {
 public:
  Speculator(const Vocabulary& vocabulary, const ContextOptions& options, SamplerStack& samplers);

  // Writes guesses at what follows `request.history` to `draft`. If this returns true, have the
  // drafter answer `request()` and call `resume`, and repeat while that returns true.
  bool propose(DraftRequest request, const Grammar* grammar, const DraftBudget& budget,
               Tokens& draft);
  DraftRequest& request() { return request_; }
  bool resume();

  // The distribution that the next guess was drawn from, or null. The sampler must allow for it.
  const Proposal* proposal() const;
  // Call with each sampled token. It scores the guesses, even those too unsure to be sent.
  void observe(Token token);

 private:
  // Kinds of guess, each with its own hit rate. Kinds 0 to 5 are repeats, by strength.
  static constexpr size_t kForced = 6;
  static constexpr size_t kLastForced = 7;
  static constexpr size_t kLikely = 8;
  static constexpr size_t kFromHead = 9;
  // These two come with a chance of their own.
  static constexpr size_t kFromModel = 10;
  static constexpr size_t kFromTable = 11;

  struct Guess {
    Token token;
    size_t kind;
    double claimed = 1;
    std::optional<size_t> source;  // where it is copied from, if that is part of a long run
    std::optional<Proposal> proposal;
  };

  // The means of how often a kind's guesses were right, and of the chance that they claimed.
  struct Record {
    double hits;
    double claimed = 1;
  };

  // The expected yield and cost of a step with `count` guesses.
  struct Outlook {
    size_t count = 0;
    double chance = 1;  // that all are right
    double tokens = 1;
    double replays = 0;
  };

  double chanceOf(const Guess& guess) const;
  Outlook extended(Outlook outlook, double chance) const;
  double rateOf(const Outlook& outlook, double draftingCost) const;
  std::vector<Guess> grammarGuesses() const;
  std::vector<Guess> freeGuesses() const;
  std::vector<Guess> drafterGuesses();
  double drafterSaving(const std::vector<Guess>& free) const;
  bool shouldAskDrafter(const std::vector<Guess>& free);
  bool push(std::vector<Guess> guesses);
  bool guessOn();
  void send();

  const Vocabulary& vocabulary_;
  const ContextOptions& options_;
  SamplerStack& samplers_;
  std::array<Record, kFromTable + 1> records_;
  std::optional<size_t> copyingFrom_;
  size_t proposals_ = 0;
  size_t lastCount_ = 0;
  double forgone_ = 0;  // what the drafter would have saved since its last answer

  // Of the current draft.
  DraftRequest request_;
  DraftBudget budget_{};
  Tokens* draft_ = nullptr;
  std::optional<Grammar> grammar_;  // after the guesses
  std::vector<Guess> guesses_;
  Outlook outlook_;
  size_t committed_ = 0;  // guesses that the drafter has built on, and that must be sent
  double spent_ = 0;      // on the drafter
  bool mayAsk_ = false;
  size_t observed_ = 0;
};

}  // namespace llamarunner
