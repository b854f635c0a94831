#include "speculation/follower_table.h"

#include <cmath>

#include "base/hash.h"

namespace llamarunner {
namespace {

// Each length has its own part of the table, so that rare long runs do not push out single tokens.
constexpr std::array<size_t, 4> kLengths = {1, 2, 3, FollowerTable::kLongestContext};
constexpr size_t kEntriesOfEachLength = size_t{1} << 15;  // 8 MiB in all
// A candidate's log-odds are the bias plus, for each context length, weight * sqrt(probability).
// Fitted to SmolLM2-1.7B's prose; each stream then calibrates the chances that result.
constexpr std::array<float, kLengths.size()> kWeights = {5.7F, 2.4F, 1.6F, 1.4F};
constexpr float kBias = -3.5F;
// After this many sightings the mean becomes a moving one, so it follows a change of subject.
constexpr int kMostSeen = 32;

}  // namespace

FollowerTable::Place FollowerTable::placeOf(std::span<const Token> context, size_t order,
                                            uint64_t seed) {
  const auto run = context.last(kLengths.at(order));
  const uint64_t hash =
      hashBytes({reinterpret_cast<const uint8_t*>(run.data()), run.size_bytes()}, seed);
  return {(order * kEntriesOfEachLength) + (hash % kEntriesOfEachLength),
          static_cast<uint32_t>(hash >> 32)};
}

void FollowerTable::add(Entry& entry, std::span<const Follower> followers) {
  entry.seen = std::min(entry.seen + 1, kMostSeen);
  const float weight = 1 / static_cast<float>(entry.seen);
  for (Follower& old : entry.followers) old.probability *= 1 - weight;
  for (const auto& [token, probability] : followers) {
    auto* known = std::ranges::find(entry.followers, token, &Follower::token);
    if (known != entry.followers.end()) {
      known->probability += weight * probability;
      continue;
    }
    Follower& rarest = *std::ranges::min_element(entry.followers, {}, &Follower::probability);
    if (rarest.probability < weight * probability) rarest = {token, weight * probability};
  }
}

FollowerTable::View FollowerTable::of(const CacheScope& scope) {
  return {*this, hashBytes({reinterpret_cast<const uint8_t*>(scope.data()), scope.size()})};
}

void FollowerTable::View::learn(std::span<const Token> context, Logits logits) const {
  thread_local Shortlist likeliest;
  selectLikeliest(logits, kFollowers, nullptr, likeliest);
  setProbabilities(likeliest);
  std::array<Follower, kFollowers> followers{};
  std::ranges::transform(likeliest, followers.begin(),
                         [](const auto& each) { return Follower{each.id, each.p}; });
  const auto owner = static_cast<uint16_t>(scopeHash_);
  table_->entries_.resize(kLengths.size() * kEntriesOfEachLength);
  for (size_t order = 0; order < kLengths.size() && kLengths.at(order) <= context.size(); ++order) {
    const auto [index, tag] = placeOf(context, order, scopeHash_);
    Entry& entry = table_->entries_[index];
    // On a collision, halve the count, so that a frequent context survives a few rare ones.
    if (entry.tag != tag && entry.owner == owner && entry.seen > 1) {
      entry.seen /= 2;
      continue;
    }
    if (entry.tag != tag) entry = {tag, owner, 0, {}};
    add(entry, followers);
  }
}

std::optional<FollowerTable::Prediction> FollowerTable::View::predict(
    std::span<const Token> context, const TokenFilter& isAllowed) const {
  if (table_->entries_.empty()) return std::nullopt;
  thread_local Shortlist scores;
  scores.clear();
  for (size_t order = 0; order < kLengths.size() && kLengths.at(order) <= context.size(); ++order) {
    const auto [index, tag] = placeOf(context, order, scopeHash_);
    const Entry& entry = table_->entries_[index];
    if (entry.tag != tag) continue;
    const float belief = static_cast<float>(entry.seen) / static_cast<float>(entry.seen + 1);
    for (const auto& [token, probability] : entry.followers) {
      if (probability == 0 || (isAllowed && !isAllowed(token))) continue;
      auto known = std::ranges::find(scores, token, &llama_token_data::id);
      if (known == scores.end()) known = scores.insert(known, {token, kBias, 0});
      known->logit += kWeights.at(order) * std::sqrt(belief * probability);
    }
  }
  if (scores.empty()) return std::nullopt;
  double total = 1;  // for all the tokens that are no candidate
  for (const auto& each : scores) total += std::exp(each.logit);
  const llama_token_data best = *std::ranges::min_element(scores, isLikelier);
  return Prediction{best.id, std::exp(best.logit) / total};
}

}  // namespace llamarunner
