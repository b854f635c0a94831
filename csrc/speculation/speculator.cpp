#include "speculation/speculator.h"

namespace llamarunner {
namespace {

constexpr size_t kLongestDraft = 31;
// The shortest match of each kind.
constexpr std::array<size_t, 6> kMatchLengths = {1, 2, 3, 5, 8, 16};
constexpr double kLearningRate = 0.125;
// A draft model that is not paying its way is tried again this often.
constexpr size_t kModelRetryPeriod = 16;

// The longest earlier occurrence of the history's end, the latest among equals: its length, and
// the token that followed it. A scan takes microseconds, so there is no index to keep.
std::pair<size_t, Token> longestRepeat(const Tokens& history) {
  std::pair<size_t, Token> best{0, 0};
  const size_t last = history.size() - 1;
  for (size_t end = last; end-- > 0 && best.first < kMatchLengths.back();) {
    size_t length = 0;
    while (length <= end && length < kMatchLengths.back() &&
           history[end - length] == history[last - length]) {
      ++length;
    }
    if (length > best.first) best = {length, history[end + 1]};
  }
  return best;
}

}  // namespace

Speculator::Speculator(const Vocabulary& vocabulary)
    : vocabulary_(vocabulary), hitRates_{0.15, 0.3, 0.45, 0.65, 0.8, 0.92, 0.92, 0.7, 0.75} {}

std::vector<Speculator::Guess> Speculator::nextGuesses(const Tokens& history,
                                                       const Grammar* grammar) const {
  std::vector<Guess> guesses;
  if (const std::string forced = grammar ? grammar->forcedText(128) : ""; !forced.empty()) {
    for (const Token token : vocabulary_.tokenizeContinuation(forced))
      guesses.push_back({token, kForced});
    // The model may choose a token that runs on past the forced text.
    if (!guesses.empty()) guesses.back().kind = kLastForced;
  } else if (const auto [length, token] = longestRepeat(history); length > 0) {
    const auto* above = std::upper_bound(kMatchLengths.begin(), kMatchLengths.end(), length);
    guesses.push_back({token, static_cast<size_t>(above - kMatchLengths.begin() - 1)});
  }
  return guesses;
}

Tokens Speculator::propose(Tokens history, size_t slot, const Grammar* grammar, size_t limit,
                           const DraftBudget& budget) {
  guesses_.clear();
  observed_ = 0;
  limit = std::min(limit, kLongestDraft);
  std::optional<Grammar> ahead;
  if (grammar && grammar->isActive()) ahead.emplace(*grammar);

  // A guess is worth sending while it raises the expected tokens per unit of time. In a fuller
  // batch the step's fixed cost is already spread, so only surer guesses pass.
  const auto streams = static_cast<double>(budget.streams);
  double cost = (1 + (budget.tokenCost * (streams - 1))) / streams;
  double expected = 1;
  double chance = 1;
  const auto pays = [&](size_t kind) {
    return chance * hitRates_.at(kind) / budget.tokenCost > expected / cost;
  };
  bool asksModel = budget.model && proposals_++ % kModelRetryPeriod == 0;

  Tokens draft;
  while (draft.size() < limit) {
    std::vector<Guess> next = nextGuesses(history, ahead ? &*ahead : nullptr);
    if ((next.empty() || !pays(next[0].kind)) && budget.model && (asksModel || pays(kFromModel))) {
      if (const auto token = budget.model->guess(slot, history)) next = {{*token, kFromModel}};
      asksModel = false;
    }
    if (next.empty()) break;
    for (const Guess& guess : next) {
      if (vocabulary_.endsGeneration(guess.token) || (ahead && !ahead->allows(guess.token)))
        return draft;
      guesses_.push_back(guess);
      if (draft.size() == limit || !pays(guess.kind)) return draft;
      chance *= hitRates_.at(guess.kind);
      expected += chance;
      cost += budget.tokenCost;
      draft.push_back(guess.token);
      history.push_back(guess.token);
      if (ahead) ahead->accept(guess.token);
    }
  }
  return draft;
}

void Speculator::observe(Token token) {
  if (observed_ >= guesses_.size()) return;
  const Guess& guess = guesses_[observed_++];
  const bool hit = guess.token == token;
  double& rate = hitRates_.at(guess.kind);
  rate += kLearningRate * ((hit ? 0.99 : 0.0) - rate);
  if (!hit) guesses_.clear();
}

}  // namespace llamarunner
