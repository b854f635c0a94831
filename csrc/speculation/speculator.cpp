#include "speculation/speculator.h"

#include "speculation/repeat_finder.h"

namespace llamarunner {
namespace {

// Repeats are sorted into kinds by strength. These are the kinds' lower bounds.
constexpr std::array<size_t, 6> kStrengths = {1, 2, 3, 5, 8, kStrongestRepeat};
// Repeats below this kind are discounted: the follower table predicts short contexts better.
constexpr size_t kTelling = 2;
// From this kind on, a right guess means that the stream is copying.
constexpr size_t kCopying = 3;
constexpr double kLearningRate = 0.125;
// Sources that give their own probabilities need only slow calibration.
constexpr double kCorrectionRate = 0.03;
constexpr double kSurest = 0.99;
// A drafter that is not paying its way is tried again this often, as if it were this good.
constexpr size_t kRetryPeriod = 16;
constexpr double kHopefulChance = 0.8;
// This many streams fill our kernels' passes over the weights: one with AVX-512, or two with AVX2.
// Below it guesses still pay with AVX2, because a pass that is not full has room for them.
constexpr size_t kFullBatch = 8;
// How many steps of the drafter's saving are set against its cost of catching up.
constexpr double kStepsAhead = 8;
// Saving or restoring a recurrent state, in one-token steps.
constexpr double kStateCopy = 0.1;

// A stream's share of the next step's time, in one-token steps. In a fuller batch the fixed part
// is already spread, so only surer guesses pay.
double stepCost(const DraftBudget& budget, size_t guesses) {
  double share =
      budget.cost.of(budget.streams * (1 + guesses)) / static_cast<double>(budget.streams);
  // In a full batch few streams guess, so one stream's draft may cost a whole extra pass.
  if (guesses > 0 && budget.cost.overlapsMemory && budget.streams >= kFullBatch)
    share += budget.cost.eachToken;
  if (!budget.replays || guesses == 0) return share;
  // Recurrent layers take equally many tokens of each stream, so the draft needs a pass of its own.
  return share + kStateCopy + (budget.streams > 1 ? 1 : 0);
}

// The cost of recomputing `accepted` right guesses after a wrong one forces a rollback.
double replayCost(const DraftBudget& budget, size_t accepted) {
  return budget.replays ? stepCost(budget, accepted + 1) - stepCost(budget, 0) : 0;
}

}  // namespace

Speculator::Speculator(const Vocabulary& vocabulary, const ContextOptions& options,
                       SamplerStack& samplers)
    : vocabulary_(vocabulary),
      options_(options),
      samplers_(samplers),
      records_{{{0.15},
                {0.3},
                {0.5},
                {0.72},
                {0.85},
                {0.93},  // repeats
                {0.92},
                {0.7},
                {0.85},  // from the grammar
                {0.8},
                {0.7, 0.7},
                {0.2, 0.2}}} {}

double Speculator::chanceOf(const Guess& guess) const {
  const Record& record = records_.at(guess.kind);
  return std::min(kSurest, guess.claimed * record.hits / record.claimed);
}

Speculator::Outlook Speculator::extended(Outlook outlook, double chance) const {
  outlook.replays += outlook.chance * (1 - chance) * replayCost(budget_, outlook.count++);
  outlook.chance *= chance;
  outlook.tokens += outlook.chance;
  return outlook;
}

double Speculator::rateOf(const Outlook& outlook, double draftingCost) const {
  const double reshaping = outlook.count == lastCount_ ? 0 : budget_.cost.reshaping;
  const double shared = (reshaping + draftingCost) / static_cast<double>(budget_.streams);
  return outlook.tokens / (stepCost(budget_, outlook.count) + outlook.replays + shared);
}

std::vector<Speculator::Guess> Speculator::grammarGuesses() const {
  if (!grammar_) return {};
  const std::string forced = grammar_->forcedText(128);
  const std::string text = forced.empty() ? grammar_->likelyText(128) : forced;
  if (text.empty()) return {};
  std::vector<Guess> guesses;
  for (const Token token : vocabulary_.tokenizeContinuation(text))
    guesses.push_back({token, forced.empty() ? kLikely : kForced});
  // The model may choose a token that runs on past that text.
  if (!guesses.empty()) guesses.back().kind = kLastForced;
  return guesses;
}

std::vector<Speculator::Guess> Speculator::freeGuesses() const {
  std::vector<Guess> guesses = grammarGuesses();
  if (!guesses.empty()) return guesses;
  const Tokens& history = request_.history;
  const TokenFilter isAllowed = [&](Token token) { return !grammar_ || grammar_->allows(token); };
  if (const auto found = budget_.table ? budget_.table->predict(history, isAllowed) : std::nullopt)
    guesses = {{found->token, kFromTable, found->chance}};

  const auto repeat = findRepeat(history, guesses_.empty() ? copyingFrom_ : guesses_.back().source);
  if (!repeat || !isAllowed(history[repeat->next])) return guesses;
  const size_t kind =
      std::ranges::upper_bound(kStrengths, repeat->strength) - kStrengths.begin() - 1;
  Guess copied{history[repeat->next], kind};
  if (kind >= kCopying) copied.source = repeat->next;
  const double doubt = kind < kTelling ? 0.5 : 1;
  if (guesses.empty() || doubt * chanceOf(copied) > chanceOf(guesses[0])) return {copied};
  if (guesses[0].token == copied.token) guesses[0].source = copied.source;
  return guesses;
}

std::vector<Speculator::Guess> Speculator::drafterGuesses() {
  std::vector<Guess> guesses;
  for (const Token token : std::exchange(request_.chain, {})) guesses.push_back({token, kFromHead});
  const Logits logits = std::exchange(request_.logits, {});
  if (logits.empty()) return guesses;
  forgone_ = 0;
  // With a minimum draft length, whether a guess is checked depends on later guesses. That would
  // bias speculative sampling, so the guess is then not drawn at random.
  const bool mayDraw = options_.minDraftTokens <= 1;
  std::optional<Imitation> made =
      samplers_.imitate(logits, grammar_ ? &*grammar_ : nullptr, mayDraw);
  if (!made) return {};
  mayAsk_ = made->confidence >= options_.minDraftProbability;
  // Even an unlikely draw is often accepted, as the main model may find it just as likely.
  const double claimed = made->proposal ? 0.4 + (0.55 * made->confidence) : made->confidence;
  return {{made->token, kFromModel, claimed, std::nullopt, std::move(made->proposal)}};
}

// The time that asking the drafter should save, in one-token steps, not counting catching up.
double Speculator::drafterSaving(const std::vector<Guess>& free) const {
  const size_t chain = budget_.drafter->chainLength();
  if (chain > 0 && !guesses_.empty()) return 0;
  const double freeChance = free.empty() ? 0 : chanceOf(free[0]);
  double chance = records_.at(chain > 0 ? kFromHead : kFromModel).hits;
  if (guesses_.empty() && proposals_ % kRetryPeriod == 1) chance = std::max(chance, kHopefulChance);
  // What is easy for the free guess is easy for the drafter too.
  chance += (1 - chance) * freeChance * freeChance;

  // Either way, a right guess lets a later one count.
  const auto bestWith = [&](double first, double second, double draftingCost) {
    const Outlook one = extended(outlook_, first);
    return std::max(rateOf(one, draftingCost), rateOf(extended(one, second), draftingCost));
  };
  const double next = std::max(freeChance, records_[kFromTable].hits);
  const double without = std::max(rateOf(outlook_, spent_), bestWith(freeChance, next, spent_));
  const double with = bestWith(chance, chain > 1 ? chance : next, spent_ + budget_.drafter->cost());
  return extended(outlook_, chance).tokens * ((1 / without) - (1 / with));
}

// Catching up on a stream's text holds up the others, and pays only if enough of the reply is left.
// That is unknown, so the drafter waits until doing without it has cost about as much.
bool Speculator::shouldAskDrafter(const std::vector<Guess>& free) {
  const double saving = mayAsk_ ? drafterSaving(free) : 0;
  if (saving <= 0) return false;
  const double others = 1 - (1 / static_cast<double>(budget_.streams));
  const double delay = others * budget_.drafter->backlog(request_) * budget_.cost.eachToken;
  if (forgone_ + (kStepsAhead * saving) >= delay) return true;
  forgone_ += saving;
  mayAsk_ = false;
  return false;
}

// Appends guesses to the draft. Returns whether more may follow.
bool Speculator::push(std::vector<Guess> guesses) {
  for (Guess& each : guesses) {
    const Guess& guess = guesses_.emplace_back(std::move(each));
    const bool isUnsure = guess.kind == kFromModel && !mayAsk_;
    if (isUnsure || vocabulary_.endsGeneration(guess.token) ||
        (grammar_ && !grammar_->allows(guess.token))) {
      return false;  // it is only scored
    }
    outlook_ = extended(outlook_, chanceOf(guess));
    if (outlook_.count >= request_.limit) return false;
    request_.history.push_back(guess.token);
    if (grammar_) grammar_->accept(guess.token);
  }
  return !guesses.empty();
}

// Extends the draft, and sends it. Returns true instead if it needs the drafter's answer first.
bool Speculator::guessOn() {
  // No guess can pay once its chance is far below what a token costs.
  while (outlook_.chance > budget_.cost.eachToken / 2) {
    std::vector<Guess> free = freeGuesses();
    if (shouldAskDrafter(free)) {
      committed_ = guesses_.size();
      spent_ += budget_.drafter->cost();
      return true;
    }
    if (!push(std::move(free))) break;
  }
  send();
  return false;
}

// Sends the prefix of the guesses that gives the most expected tokens per unit of time.
void Speculator::send() {
  grammar_.reset();  // a copy keeps the grammar from compacting its automaton
  Outlook outlook;
  Outlook best;
  while (outlook.count < outlook_.count) {
    outlook = extended(outlook, chanceOf(guesses_[outlook.count]));
    if (outlook.count <= committed_ || rateOf(outlook, spent_) > rateOf(best, spent_))
      best = outlook;
  }
  lastCount_ = best.count < options_.minDraftTokens ? 0 : best.count;
  for (size_t at = 0; at < lastCount_; ++at) draft_->push_back(guesses_[at].token);
}

bool Speculator::propose(DraftRequest request, const Grammar* grammar, const DraftBudget& budget,
                         Tokens& draft) {
  request_ = std::move(request);
  budget_ = budget;
  draft_ = &draft;
  grammar_.reset();
  if (grammar && grammar->isActive() && request_.limit > 0) grammar_.emplace(*grammar);
  request_.hasGrammar = grammar_.has_value();
  guesses_.clear();
  outlook_ = {};
  committed_ = observed_ = 0;
  spent_ = 0;
  mayAsk_ = budget.drafter != nullptr;
  ++proposals_;
  return request_.limit > 0 && guessOn();
}

bool Speculator::resume() {
  std::vector<Guess> guesses = drafterGuesses();
  if (guesses.empty()) {
    mayAsk_ = false;
  } else if (!push(std::move(guesses))) {
    send();
    return false;
  }
  return guessOn();
}

const Proposal* Speculator::proposal() const {
  if (observed_ >= guesses_.size()) return nullptr;
  const std::optional<Proposal>& proposal = guesses_[observed_].proposal;
  return proposal ? &*proposal : nullptr;
}

void Speculator::observe(Token token) {
  if (observed_ >= guesses_.size()) return;
  const Guess& guess = guesses_[observed_++];
  const bool hit = guess.token == token;
  const double rate = guess.kind >= kFromModel ? kCorrectionRate : kLearningRate;
  Record& record = records_.at(guess.kind);
  record.hits += rate * ((hit ? kSurest : 0.0) - record.hits);
  record.claimed += rate * (guess.claimed - record.claimed);
  if (hit && guess.source) copyingFrom_ = guess.source;
  if (!hit) guesses_.clear();
}

}  // namespace llamarunner
