#pragma once

#include "schedule/plan.h"

namespace llamarunner {

// What one stream asks of a drafter, and the answer.
struct DraftRequest {
  size_t slot = 0;
  CacheScope scope;
  Tokens history;       // the stream's text, and then the guesses so far
  size_t sampled = 0;   // how many tokens of `history` are not guesses
  size_t position = 0;  // of the last sampled token, in the KV cache
  size_t limit = 0;     // the most guesses that are of use
  bool hasGrammar = false;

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
  // The cost of catching up on the stream's text, in tokens of the main model.
  virtual double backlog(const DraftRequest& /*request*/) const { return 0; }
  // How many tokens a head guesses at once, always from the last sampled one. 0 for a draft model.
  virtual size_t chainLength() const { return 0; }
  // Answers the requests in one batch. A request that it cannot answer is left empty.
  virtual void guess(std::span<DraftRequest* const> requests) = 0;

  // Right after the main model has computed the plan.
  virtual void follow(const Plan& /*plan*/) {}
  // Says how many of the slot's guesses in that plan were right.
  virtual void accept(size_t /*slot*/, size_t /*count*/) {}
};

}  // namespace llamarunner
