// Remembers which tokens the model itself found likely after each recent run of one, two, three and
// five tokens. Every row of logits that a stream computes goes in, those after a wrong guess too,
// so it learns several times as fast as from the text alone. The streams of a cache scope
// share what it learns.
#pragma once

#include <array>
#include <optional>

#include "base/cache_scope.h"
#include "sampling/logits.h"

namespace llamarunner {

class FollowerTable {
 public:
  static constexpr size_t kLongestContext = 5;
  static constexpr size_t kFollowers = 7;  // that it reads from a row of logits

  struct Prediction {
    Token token;
    double chance;
  };

  // The table as one scope has it, where the entries of other scopes count as empty.
  class View {
   public:
    View(FollowerTable& table, uint64_t scopeHash) : table_(&table), scopeHash_(scopeHash) {}

    // `logits` are those after `context`.
    void learn(std::span<const Token> context, Logits logits) const;
    std::optional<Prediction> predict(std::span<const Token> context,
                                      const TokenFilter& isAllowed) const;

   private:
    FollowerTable* table_;
    uint64_t scopeHash_;
  };

  View of(const CacheScope& scope);

 private:
  struct Follower {
    Token token;
    float probability;  // the mean over the times that the context was seen
  };

  struct alignas(64) Entry {
    uint32_t tag;
    uint16_t owner;  // bits of its scope's hash
    uint16_t seen;
    std::array<Follower, kFollowers> followers;
  };

  struct Place {
    size_t index;
    uint32_t tag;
  };

  static Place placeOf(std::span<const Token> context, size_t order, uint64_t seed);
  static void add(Entry& entry, std::span<const Follower> followers);

  std::vector<Entry> entries_;  // empty until there is something to learn
};

}  // namespace llamarunner
