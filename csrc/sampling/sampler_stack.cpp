#include "sampling/sampler_stack.h"

#include <cmath>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/random_id.h"

namespace llamarunner {
namespace {

// A grammar is asked token by token if the logits leave less than one in this many.
constexpr size_t kFewOfVocabulary = 16;
constexpr size_t kTracedTokens = 20;
// So many of the likeliest tokens hold nearly all of the probability. A grammar may allow few.
constexpr size_t kRivals = 16;
constexpr size_t kRivalsInGrammar = 4;

SamplerConfig configOf(SamplerType type) {
  SamplerConfig config;
  config.type = type;
  return config;
}

// The model's own list of tokens that it must never produce.
SamplerConfig suppression(const Vocabulary& vocabulary) {
  SamplerConfig config = configOf(SamplerType::LogitBias);
  int32_t count = 0;
  const Token* tokens = llama_vocab_get_suppress_tokens(vocabulary.get(), &count);
  for (const Token token : std::span(tokens, count)) {
    if (static_cast<size_t>(token) < vocabulary.size())
      config.logitBias.push_back({token, -INFINITY});
  }
  return config;
}

void removeForbidden(const Grammar& grammar, Shortlist& candidates) {
  std::erase_if(candidates, [&](const llama_token_data& each) { return !grammar.allows(each.id); });
}

void gatherAll(Logits logits, const Grammar* grammar, Candidates& candidates) {
  candidates.assign(logits);
  if (!grammar || !grammar->isActive()) return;
  if (candidates.size() < logits.size() / kFewOfVocabulary)
    return candidates.keepIf([&](size_t at) { return grammar->allows(candidates.ids[at]); });
  const TokenSet allowed = grammar->allowedTokens();
  candidates.keepIf([&](size_t at) { return allowed.contains(candidates.ids[at]); });
}

void gatherLikeliest(Logits logits, size_t count, const Grammar* grammar, Shortlist& candidates) {
  selectLikeliest(logits, count, nullptr, candidates);
  if (!grammar) return;
  removeForbidden(*grammar, candidates);
  if (candidates.size() == count) return;
  const TokenFilter filter = grammar->quickFilter();
  for (size_t tried = 8 * count;; tried *= 8) {
    selectLikeliest(logits, tried, filter, candidates);
    const bool triedAll = candidates.size() < tried;
    removeForbidden(*grammar, candidates);
    if (triedAll || candidates.size() >= count) break;
  }
  candidates.resize(std::min(count, candidates.size()));
}

// After `7` a model may want a line feed that the layout refuses. The likeliest token that is left
// may then be `0`, again and again, so the value ends where the model wanted it to.
void gatherBest(Logits logits, const Grammar* grammar, Shortlist& candidates) {
  selectLikeliest(logits, 1, nullptr, candidates);
  if (!grammar || candidates.empty() || grammar->allows(candidates[0].id)) return;
  if (const TokenFilter ends = grammar->endingFilter(candidates[0].id)) {
    const TokenFilter quick = grammar->quickFilter();
    const auto fits = [&](Token each) {
      return ends(each) && (!quick || quick(each)) && grammar->allows(each);
    };
    selectLikeliest(logits, 1, fits, candidates);
    if (!candidates.empty()) return;
  }
  gatherLikeliest(logits, 1, grammar, candidates);
}

void requireCandidates(const Candidates& candidates, Logits modelLogits, const Grammar* grammar) {
  if (candidates.size() > 0) return;
  logSumExp(modelLogits);  // blames the model, if it is at fault
  throw grammar ? optionError(grammar->path(), "allows no token that is not banned")
                : optionError("samplers", "every token is banned");
}

}  // namespace

SamplerStack::SamplerStack(const Vocabulary& vocabulary, std::vector<SamplerConfig> configs,
                           size_t nCtx, const Tokens& prompt)
    : vocabulary_(vocabulary), isTouched_(vocabulary.size()) {
  if (configs.empty()) configs.emplace_back(configOf(SamplerType::TopK)).topK = 1;
  configs.insert(configs.begin(), suppression(vocabulary));
  configs.push_back(configOf(SamplerType::Dist));
  bool isGreedyOrSeeded = false;
  for (int at = 0; stages_.empty() || !stages_.back().selects; ++at) {
    throwIfCancelled();
    if (auto sampler = makeSampler(configs[at], vocabulary, nCtx, itemPath("samplers", at - 1))) {
      isGreedyOrSeeded |= configs[at].seed || sampler->shortlist == 1;
      stages_.push_back({std::move(*sampler), at - 1, selectsToken(configs[at].type)});
      drawsPlainly_ = configs[at].type == SamplerType::Dist && !isGreedyOrSeeded;
    }
  }

  while (stages_[sparseHead_].sampler.isSparse()) ++sparseHead_;
  for (const Stage& stage : stages_) {
    hasSparseStage_ |= stage.sampler.isSparse();
    for (const Token token : stage.sampler.biased) touch(token);
  }
  const auto rest = std::span(stages_).subspan(sparseHead_);
  const auto next = std::ranges::find_if(
      rest, [](const Stage& stage) { return !stage.sampler.divisor || stage.sampler.shortlist; });
  if (next->sampler.shortlist <= kLongestShortlist) shortlist_ = next->sampler.shortlist;
  for (const Token token : prompt) accept(token);
}

void SamplerStack::touch(Token token) {
  if (!isTouched_.contains(token)) touched_.push_back(token);
  isTouched_.insert(token);
}

void SamplerStack::accept(Token token) {
  for (const Stage& stage : stages_) {
    if (stage.sampler.accept) stage.sampler.accept(token);
  }
  if (hasSparseStage_) touch(token);
}

bool SamplerStack::addWanted(std::span<const Token> guesses, WantedRows& wanted) const {
  for (const Stage& stage : std::span(stages_).first(sparseHead_)) {
    if (stage.sampler.raisesHeard) return false;
    wanted.listed.insert(wanted.listed.end(), stage.sampler.raised.begin(),
                         stage.sampler.raised.end());
  }
  if (sparseHead_ > 0) {
    wanted.filters.emplace_back([this, guesses](Token each) {
      return !isTouched_.contains(each) && std::ranges::count(guesses, each) == 0;
    });
  }
  if (shortlist_) {
    wanted.best = std::max(wanted.best, *shortlist_);
    return true;
  }
  float scale = 1.001F;  // a little more, against rounding
  auto stage = stages_.begin() + static_cast<ptrdiff_t>(sparseHead_);
  for (; stage->sampler.divisor; ++stage) scale *= *stage->sampler.divisor;
  if (!stage->sampler.reach) return false;
  wanted.best = std::max(wanted.best, stage->sampler.fewest);
  wanted.reach = std::max(wanted.reach, (*stage->sampler.reach + 0.001F) * scale);
  return true;
}

Logits SamplerStack::applySparseHead(Logits logits) const {
  if (sparseHead_ == 0) return logits;
  thread_local std::vector<float> adjusted;
  adjusted.assign(logits.begin(), logits.end());
  Shortlist few;
  for (const Token token : touched_) {
    if (std::isfinite(logits[token])) few.push_back({token, logits[token], 0});
    adjusted[token] = -INFINITY;
  }
  for (const Stage& stage : std::span(stages_).first(sparseHead_)) stage.adjust(few);
  for (const auto& each : few) adjusted[each.id] = each.logit;
  return adjusted;
}

void SamplerStack::applyStage(const Stage& stage, Candidates& candidates) const {
  stage.apply(candidates, isTouched_);
  if (candidates.size() == 0) {
    throw optionError(itemPath("samplers", stage.index), "bans every token that was left");
  }
}

const Candidates& SamplerStack::sample(Logits logits, const Grammar* grammar,
                                       const Proposal* proposal) {
  if (grammar && !grammar->isActive()) grammar = nullptr;
  thread_local Candidates candidates;
  thread_local Shortlist few;
  const Logits adjusted = applySparseHead(logits);
  const auto likeliest = [&]() -> const Candidates& {
    gatherBest(adjusted, grammar, few);
    candidates.assign(few);
    requireCandidates(candidates, logits, grammar);
    candidates.assignChosen(few[0].id);
    return candidates;
  };
  if (takesLikeliest_) return likeliest();
  if (shortlist_) {
    gatherLikeliest(adjusted, *shortlist_, grammar, few);
    candidates.assign(few);
  } else {
    gatherAll(adjusted, grammar, candidates);
  }
  requireCandidates(candidates, logits, grammar);

  for (const Stage& stage : std::span(stages_).subspan(sparseHead_)) {
    if (stage.selects && takesForced_) {
      candidates.assignChosen(candidates.ids[0]);
    } else {
      applyStage(stage, candidates);
    }
  }
  if (proposal && random_) verify(*proposal, candidates, *random_);
  // Infill can put in an end token of its own.
  const Token chosen = candidates.chosen();
  if (!vocabulary_.endsGeneration(chosen) || !grammar || grammar->allows(chosen)) return candidates;
  return likeliest();
}

std::optional<Imitation> SamplerStack::imitate(Logits logits, const Grammar* grammar,
                                               bool mayDraw) {
  thread_local std::vector<float> padded;
  if (logits.size() < vocabulary_.size()) {
    padded.assign(logits.begin(), logits.end());
    padded.resize(vocabulary_.size(), -INFINITY);
    logits = padded;
  }
  if (!mayDraw || !drawsPlainly_ || takesLikeliest_) {
    thread_local Shortlist likeliest;
    gatherLikeliest(applySparseHead(logits), grammar ? kRivalsInGrammar : kRivals, grammar,
                    likeliest);
    if (likeliest.empty()) return std::nullopt;
    setProbabilities(likeliest);
    return Imitation{likeliest[0].id, likeliest[0].p};
  }
  if (!random_) {
    const std::string entropy = randomId(32);
    std::seed_seq seed(entropy.begin(), entropy.end());
    random_.emplace(seed);
  }
  try {
    const Candidates& drawn = sample(logits, grammar);
    return Imitation{drawn.chosen(), drawn.probability(drawn.selected), Proposal{drawn}};
  } catch (const Error&) {
    return std::nullopt;  // the guesses have led to a dead end, where the stream may never come
  }
}

std::vector<StageTrace> SamplerStack::trace(Logits logits, const Grammar* grammar,
                                            const Tokens& followed) {
  Candidates candidates;
  gatherAll(logits, grammar, candidates);
  requireCandidates(candidates, logits, grammar);

  TokenSet isFollowed(vocabulary_.size());
  for (const Token token : followed) isFollowed.insert(token);
  std::vector<StageTrace> traces;
  const auto report = [&](int index) {
    const double total = logSumExp(candidates.logits);
    const auto scored = [&](size_t at) {
      return scoredToken(vocabulary_, candidates.ids[at], candidates.logits[at] - total);
    };
    StageTrace& trace =
        traces.emplace_back(StageTrace{index, static_cast<int32_t>(candidates.size()), {}, {}});
    TokenSet isInTop(vocabulary_.size());
    for (const auto& each : candidates.likeliestIndices(kTracedTokens)) {
      trace.top.push_back(scored(each.id));
      isInTop.insert(candidates.ids[each.id]);
      isFollowed.insert(candidates.ids[each.id]);
    }
    for (size_t at = 0; at < candidates.size(); ++at) {
      const Token token = candidates.ids[at];
      if (isFollowed.contains(token) && !isInTop.contains(token))
        trace.others.push_back(scored(at));
    }
  };
  if (stages_[0].index >= 0) report(-1);
  for (const Stage& stage : stages_) {
    applyStage(stage, candidates);
    report(stage.index);
  }
  return traces;
}

}  // namespace llamarunner
