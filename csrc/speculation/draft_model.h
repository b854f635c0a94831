#pragma once

#include "model/context.h"
#include "model/memory_estimate.h"
#include "schedule/prefix_cache.h"
#include "speculation/drafter.h"

namespace llamarunner {

// Throws a ModelError unless the two spell their tokens alike. Returns how many they share.
size_t sharedVocabulary(const Vocabulary& target, const Vocabulary& draft, const std::string& name);

// A small model with the main one's vocabulary, and a sequence of its own for each slot. It sees
// only the end of a long text, which keeps it cheap and says nearly as much about the next token.
class DraftModel final : public Drafter {
 public:
  DraftModel(const Source& source, const Fitted& fitted, const Model& target);

  double cost() const override { return cost_; }
  double backlog(const DraftRequest& request) const override;
  void guess(std::span<DraftRequest* const> requests) override;

 private:
  // The part of a stream's text that the draft model sees.
  struct Window {
    size_t start;
    size_t kept;  // how many of its tokens the slot holds already
  };

  Window windowFor(const DraftRequest& request) const;
  std::span<const Token> unread(const DraftRequest& request);
  std::optional<int32_t> add(size_t slot, std::span<const Token> tokens, bool wantsLast);

  Model model_;
  ContextSettings settings_;
  Context context_;
  size_t sharedVocabulary_;
  double cost_;
  double tokenCost_;  // of reading a token, as a part of the main model's
  PrefixCache cache_;
  std::vector<size_t> starts_;      // where each slot's window begins in its stream's text
  std::vector<CacheScope> scopes_;  // whose text each slot holds
  size_t batchSize_ = 0;
};

}  // namespace llamarunner
