#include "sampling/stage.h"

#include <sys/random.h>
#include <unistd.h>

#include <cmath>

#include "base/error.h"

namespace llamarunner {
namespace {

using Type = SamplerType;

// Far enough below the largest float that later stages can still add and subtract.
constexpr float kLargestLogit = 1e30F;
// Further than this below the best logit, a probability rounds to zero, and its logarithm is NaN.
constexpr float kNegligible = 60;
// The infill sampler compares every pair of candidates.
constexpr size_t kInfillCandidates = 256;

uint32_t seedOf(const SamplerConfig& config) {
  uint32_t seed = config.seed.value_or(0);
  if (!config.seed && getentropy(&seed, sizeof seed) != 0) {
    seed = static_cast<uint32_t>(Clock::now().time_since_epoch().count());
  }
  // To the engine, the largest seed means "random".
  return seed == LLAMA_DEFAULT_SEED ? seed / 3 : seed;
}

// To the engine, -1 means "off". The window sizes a buffer, so it is capped too.
int32_t window(int32_t lastN, size_t nCtx) {
  return static_cast<int32_t>(lastN < 0 ? nCtx : std::min<size_t>(lastN, nCtx));
}

bool isNoOp(const SamplerConfig& config) {
  switch (config.type) {
    case Type::LogitBias: return config.logitBias.empty();
    case Type::Dry:
      return config.dryMultiplier == 0 || config.dryBase < 1 || config.dryPenaltyLastN == 0;
    case Type::TopK: return config.topK <= 0;
    case Type::TopP: return config.topP >= 1;
    case Type::TopNSigma: return config.topNSigma <= 0;
    case Type::MinP: return config.minP <= 0;
    case Type::Xtc: return config.xtcProbability <= 0 || config.xtcThreshold > 0.5F;
    case Type::Typical: return config.typP >= 1;
    case Type::TailFree: return config.tfsZ >= 1;
    case Type::Mirostat: return config.mirostat == 0;
    case Type::Penalties:
      return config.penaltyLastN == 0 ||
             (config.penaltyRepeat == 1 && config.penaltyFreq == 0 && config.penaltyPresent == 0);
    default: return false;
  }
}

llama_sampler* drySampler(const SamplerConfig& config, const Vocabulary& vocabulary, size_t nCtx) {
  const auto breakers =
      config.drySequenceBreakers.value_or(std::vector<std::string>{"\n", ":", "\"", "*"});
  std::vector<const char*> pointers(breakers.size());
  std::transform(breakers.begin(), breakers.end(), pointers.begin(),
                 [](const std::string& breaker) { return breaker.c_str(); });
  return llama_sampler_init_dry(vocabulary.get(), config.dryMultiplier, config.dryBase,
                                config.dryAllowedLength, window(config.dryPenaltyLastN, nCtx),
                                pointers.data(), pointers.size());
}

llama_sampler* engineSampler(const SamplerConfig& config, const Vocabulary& vocabulary,
                             size_t nCtx) {
  const auto size = static_cast<int32_t>(vocabulary.size());
  switch (config.type) {
    case Type::Dry: return drySampler(config, vocabulary, nCtx);
    case Type::TopK: return llama_sampler_init_top_k(config.topK);
    case Type::TopP: return llama_sampler_init_top_p(config.topP, config.minKeep);
    case Type::TopNSigma: return llama_sampler_init_top_n_sigma(config.topNSigma);
    case Type::MinP: return llama_sampler_init_min_p(config.minP, config.minKeep);
    case Type::Typical: return llama_sampler_init_typical(config.typP, config.minKeep);
    case Type::Temperature: return llama_sampler_init_temp(config.temp);
    case Type::Infill: return llama_sampler_init_infill(vocabulary.get());
    case Type::Dist: return llama_sampler_init_dist(seedOf(config));
    case Type::Xtc:
      return llama_sampler_init_xtc(config.xtcProbability, config.xtcThreshold, config.minKeep,
                                    seedOf(config));
    case Type::TemperatureExt:
      return llama_sampler_init_temp_ext(config.temp, config.dynatempRange,
                                         config.dynatempExponent);
    case Type::Penalties:
      return llama_sampler_init_penalties(size, window(config.penaltyLastN, nCtx),
                                          config.penaltyRepeat, config.penaltyFreq,
                                          config.penaltyPresent);
    case Type::AdaptiveP:
      return llama_sampler_init_adaptive_p(config.adaptiveTarget, config.adaptiveDecay,
                                           seedOf(config));
    case Type::Mirostat:
      return config.mirostat == 1
                 ? llama_sampler_init_mirostat(size, seedOf(config), config.mirostatTau,
                                               config.mirostatEta, 100)
                 : llama_sampler_init_mirostat_v2(seedOf(config), config.mirostatTau,
                                                  config.mirostatEta);
    default: return nullptr;
  }
}

std::span<llama_token_data> view(const llama_token_data_array& candidates) {
  return {candidates.data, candidates.size};
}

template <class Predicate>
void dropIf(llama_token_data_array& candidates, const Predicate& predicate) {
  const auto all = view(candidates);
  candidates.size = std::remove_if(all.begin(), all.end(), predicate) - all.begin();
}

void keepLikeliest(llama_token_data_array& candidates, size_t count) {
  const auto all = view(candidates);
  candidates.size = std::min(count, all.size());
  if (!candidates.sorted) {
    std::partial_sort(all.begin(), all.begin() + std::ssize(view(candidates)), all.end(),
                      isLikelier);
  }
  candidates.sorted = true;
}

// Cuts the tail, where the curve of sorted probabilities has flattened out.
void applyTailFree(llama_token_data_array& candidates, float z, size_t minKeep) {
  if (candidates.size <= 2) return;
  keepLikeliest(candidates, candidates.size);
  const auto weight = [&](size_t at) {
    return std::exp(static_cast<double>(candidates.data[at].logit) - candidates.data[0].logit);
  };
  std::vector<double> curvature(candidates.size - 2);
  double total = 0;
  for (size_t at = 0; at < curvature.size(); ++at) {
    total += curvature[at] = std::abs(weight(at) - (2 * weight(at + 1)) + weight(at + 2));
  }
  double reached = 0;
  for (size_t at = 0; at < curvature.size(); ++at) {
    reached += curvature[at];
    if (reached > z * total && at >= std::max<size_t>(minKeep, 1)) {
      candidates.size = at;
      return;
    }
  }
}

}  // namespace

std::optional<Stage> Stage::create(const SamplerConfig& config, int index,
                                   const Vocabulary& vocabulary, size_t nCtx) {
  if (isNoOp(config)) return std::nullopt;
  const std::string path = itemPath("samplers", index);
  if (config.type == Type::Infill && llama_vocab_eos(vocabulary.get()) == LLAMA_TOKEN_NULL) {
    throw optionError(path, "infill needs a model with an end-of-text token");
  }
  Stage stage(config, index);
  stage.sampler_.reset(engineSampler(config, vocabulary, nCtx));
  if (config.type == Type::LogitBias) {
    for (size_t at = 0; at < config.logitBias.size(); ++at) {
      const auto [token, bias] = config.logitBias[at];
      vocabulary.check(token, itemPath(path + ".logitBias", at) + ".token");
      stage.biases_[token] +=
          std::isinf(bias) ? bias : std::clamp(bias, -kLargestLogit, kLargestLogit);
    }
  }
  return stage;
}

bool Stage::selects() const {
  return config_.type == Type::Dist || config_.type == Type::Mirostat ||
         config_.type == Type::AdaptiveP;
}

bool Stage::isSparse() const {
  return config_.type == Type::LogitBias || config_.type == Type::Penalties ||
         config_.type == Type::Dry;
}

bool Stage::keepsOrder() const {
  return config_.type == Type::Temperature ||
         (config_.type == Type::TemperatureExt && config_.dynatempRange <= 0);
}

bool Stage::isGreedy() const { return keepsOrder() && config_.temp <= 0; }

std::optional<size_t> Stage::shortlist() const {
  if (isGreedy()) return 1;
  if (config_.type == Type::TopK) return config_.topK;
  return std::nullopt;
}

void Stage::transform(llama_token_data_array& candidates) const {
  if (config_.type == Type::LogitBias) {
    for (auto& candidate : view(candidates)) {
      const auto found = biases_.find(candidate.id);
      if (found != biases_.end()) candidate.logit += found->second;
    }
    candidates.sorted = false;
  } else if (config_.type == Type::TailFree) {
    applyTailFree(candidates, config_.tfsZ, config_.minKeep);
  } else if (config_.type == Type::Infill) {
    keepLikeliest(candidates, kInfillCandidates);
    llama_sampler_apply(sampler_.get(), &candidates);
    // It merges probabilities and leaves the logits, which are all that later stages read.
    for (auto& candidate : view(candidates)) {
      candidate.logit = candidates.size == 1 ? 0 : std::log(candidate.p);
    }
    candidates.sorted = false;
  } else {
    llama_sampler_apply(sampler_.get(), &candidates);
  }
}

void Stage::apply(llama_token_data_array& candidates) const {
  const auto before = view(candidates);
  const llama_token_data best = *std::min_element(before.begin(), before.end(), isLikelier);
  if (config_.type == Type::Typical || config_.type == Type::Mirostat) {
    dropIf(candidates, [&](const auto& each) { return each.logit < best.logit - kNegligible; });
  }
  transform(candidates);
  if (selects()) return;

  if (isSparse()) {
    // Only a bias bans; an overflowing penalty is merely very large.
    const float lowest = config_.type == Type::LogitBias ? -INFINITY : -kLargestLogit;
    for (auto& each : view(candidates)) {
      each.logit = std::isnan(each.logit) ? lowest : std::clamp(each.logit, lowest, kLargestLogit);
    }
  }
  const auto after = view(candidates);
  const bool overflowed = std::any_of(after.begin(), after.end(),
                                      [](const auto& each) { return !(each.logit < INFINITY); });
  dropIf(candidates, [](const auto& each) { return !std::isfinite(each.logit); });
  // Both happen as a temperature nears zero, where the likeliest token is the limit.
  if (overflowed || (candidates.size == 0 && !isSparse())) {
    candidates = {before.data(), 1, -1, true};
    before[0] = best;
  }
}

void Stage::accept(Token token) const {
  if (sampler_) llama_sampler_accept(sampler_.get(), token);
}

}  // namespace llamarunner
