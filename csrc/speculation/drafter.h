#pragma once

#include "schedule/plan.h"

namespace llamarunner {

// What one stream asks of a drafter, and the answer.
struct DraftRequest {
  size_t slot = 0;
  CacheScope scope;
  Tokens history;       // the stream's text, and then the guesses so far
  size_t sampled = 0;   // how many of those are not guesses
  size_t position = 0;  // of the last of those, in the KV cache
  size_t limit = 0;     // the most guesses that are of use

  Logits logits;  // from a draft model: those after `history`, until its next call
  Tokens chain;   // from a head
};

// A second network that guesses tokens. Only the engine thread uses it.
class Drafter {
 public:
  Drafter() = default;
  Drafter(const Drafter&) = delete;
  Drafter& operator=(const Drafter&) = delete;
  virtual ~Drafter() = default;

  // The time of one call, in the main model's one-token steps.
  virtual double cost() const = 0;
  // What it would have to read before it could answer, in tokens of the main model.
  virtual double backlog(const DraftRequest& /*request*/) const { return 0; }
  // A head gives several tokens at once, and only from the last one that was sampled. Otherwise 0.
  virtual size_t chainLength() const { return 0; }
  // Answers all in one batch. One that it cannot answer is left empty.
  virtual void guess(std::span<DraftRequest* const> requests) = 0;

  // Right after the main model has computed the plan.
  virtual void follow(const Plan& /*plan*/) {}
  // Of the slot's rows in that plan, so many were right guesses.
  virtual void accept(size_t /*slot*/, size_t /*count*/) {}
};

}  // namespace llamarunner
