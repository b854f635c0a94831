#include "sampling/candidates.h"

#include <cmath>
#include <numeric>

#include "sampling/row_math.h"

namespace llamarunner {
namespace {

// Moves the candidates whose key is at least `lowest` to the front, except for those of `skipped`.
// Mostly few or nearly all are kept, so it looks at a run's keys together first.
template <class IsSkipped>
void keepKeysFrom(Candidates& candidates, std::span<const float> keys, float lowest,
                  const IsSkipped& isSkipped) {
  constexpr size_t kRun = 32;
  Token* const ids = candidates.ids.data();
  float* const logits = candidates.logits.data();
  size_t kept = 0;
  for (size_t first = 0; first < keys.size(); first += kRun) {
    const size_t end = std::min(first + kRun, keys.size());
    if (end - first == kRun) {
      int reached = 0;
      for (size_t at = 0; at < kRun; ++at) reached |= keys[first + at] >= lowest ? 1 : 0;
      if (reached == 0) continue;
    }
    for (size_t at = first; at < end; ++at) {
      const float key = keys[at];
      if (key == lowest && isSkipped(at)) continue;
      ids[kept] = ids[at];
      logits[kept] = logits[at];
      kept += key >= lowest ? 1 : 0;
    }
  }
  candidates.ids.resize(kept);
  candidates.logits.resize(kept);
}

}  // namespace

void Candidates::assign(Logits row) {
  logits.assign(row.begin(), row.end());
  ids.resize(row.size());
  std::iota(ids.begin(), ids.end(), 0);
  if (areAllFinite(row)) return;
  keepFrom(std::numeric_limits<float>::lowest());
  if (!areAllFinite(logits)) keepIf([&](size_t at) { return std::isfinite(logits[at]); });
}

void Candidates::assign(const Shortlist& list) {
  ids.clear();
  logits.clear();
  for (const auto& each : list) {
    ids.push_back(each.id);
    logits.push_back(each.logit);
  }
}

void Candidates::assignChosen(Token token) {
  assign(Shortlist{{token, 0, 0}});
  weigh();
  selected = 0;
}

float Candidates::largest() const { return extremesOf(logits).second; }

float Candidates::weigh() {
  const float top = largest();
  weights.resize(size());
  exponentiate(logits, top, weights.data());
  total = sumOf(weights);
  return top;
}

Shortlist Candidates::likeliestIndices(size_t count) const {
  Shortlist list;
  selectLikeliest(logits, count, nullptr, list);
  return list;
}

void Candidates::keepFrom(float lowestLogit) {
  keepKeysFrom(*this, logits, lowestLogit, [](size_t /*at*/) { return false; });
}

void Candidates::keepThrough(Cutoff cutoff, std::span<const float> keys) {
  keepKeysFrom(*this, keys, cutoff.key, [&](size_t at) { return at > cutoff.index; });
}

void Candidates::keepLikeliest(size_t count) {
  if (count < size()) keepThrough(findCutoff(logits, count), logits);
  sortIfFew();
}

void Candidates::sortIfFew() {
  if (size() > kLongestShortlist || std::ranges::is_sorted(logits, std::greater())) return;
  Shortlist list = likeliestIndices(size());
  for (auto& each : list) each.id = ids[each.id];
  assign(list);
}

TokenLogprobs scoreDraw(const Vocabulary& vocabulary, const Candidates& drawn, size_t rivals) {
  const auto score = [&](size_t index) {
    return scoredToken(vocabulary, drawn.ids[index], std::log(drawn.probability(index)));
  };
  TokenLogprobs scores{score(drawn.selected), {}};
  for (const auto& rival : drawn.likeliestIndices(rivals)) {
    if (drawn.weights[rival.id] > 0) scores.top.push_back(score(rival.id));
  }
  return scores;
}

}  // namespace llamarunner
