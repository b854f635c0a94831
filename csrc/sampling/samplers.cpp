#include "sampling/samplers.h"

#include <cmath>
#include <unordered_map>

#include "base/error.h"
#include "os/system.h"

namespace llamarunner {
namespace {

uint32_t seedOf(const SamplerConfig& config) {
  uint32_t seed = config.seed.value_or(0);
  if (!config.seed) fillRandom(&seed, sizeof seed);
  // To the engine, the largest seed means "random".
  return seed == LLAMA_DEFAULT_SEED ? seed / 3 : seed;
}

// To the engine, -1 means "off". The window sizes a buffer, so it is capped too.
int32_t window(int32_t lastN, size_t nCtx) {
  return static_cast<int32_t>(lastN < 0 ? nCtx : std::min<size_t>(lastN, nCtx));
}

// Wraps one of llama.cpp's samplers, and takes ownership of it.
Sampler fromEngine(llama_sampler* made, Sampler traits = {}) {
  const std::shared_ptr<llama_sampler> engine(made, llama_sampler_free);
  traits.apply = [engine](auto& candidates) { llama_sampler_apply(engine.get(), &candidates); };
  traits.accept = [engine](Token token) { llama_sampler_accept(engine.get(), token); };
  return traits;
}

void keepLikeliest(llama_token_data_array& candidates, size_t count) {
  const auto all = allOf(candidates);
  candidates.size = std::min(count, all.size());
  if (!candidates.sorted) {
    std::partial_sort(all.begin(), all.begin() + std::ssize(allOf(candidates)), all.end(),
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

Sampler logitBias(const SamplerConfig& config, const Vocabulary& vocabulary,
                  const std::string& path) {
  Sampler sampler{.isSparse = true};
  std::unordered_map<Token, float> biases;
  for (size_t at = 0; at < config.logitBias.size(); ++at) {
    const auto [token, bias] = config.logitBias[at];
    if (static_cast<size_t>(token) >= vocabulary.size()) {
      vocabulary.check(token, itemPath(path + ".logitBias", at) + ".token");
    }
    if (!biases.contains(token)) sampler.biased.push_back(token);
    if (bias > 0) sampler.raised.push_back(token);
    biases[token] += std::isinf(bias) ? bias : std::clamp(bias, -kLargestLogit, kLargestLogit);
  }
  sampler.apply = [biases = std::move(biases)](llama_token_data_array& candidates) {
    for (auto& candidate : allOf(candidates)) {
      if (const auto found = biases.find(candidate.id); found != biases.end())
        candidate.logit += found->second;
    }
    candidates.sorted = false;
  };
  return sampler;
}

Sampler dry(const SamplerConfig& config, const Vocabulary& vocabulary, size_t nCtx) {
  const auto& breakers = config.drySequenceBreakers;
  std::vector<const char*> pointers(breakers.size());
  std::ranges::transform(breakers, pointers.begin(), [](const auto& text) { return text.c_str(); });
  return fromEngine(
      llama_sampler_init_dry(vocabulary.get(), config.dryMultiplier, config.dryBase,
                             config.dryAllowedLength, window(config.dryPenaltyLastN, nCtx),
                             pointers.data(), pointers.size()),
      {.isSparse = true, .raisesHeard = config.dryMultiplier < 0});
}

Sampler infill(const Vocabulary& vocabulary, const std::string& path) {
  if (llama_vocab_eos(vocabulary.get()) == LLAMA_TOKEN_NULL) {
    throw optionError(path, "infill needs a model with an end-of-text token");
  }
  Sampler sampler = fromEngine(llama_sampler_init_infill(vocabulary.get()));
  sampler.apply = [merge = sampler.apply](llama_token_data_array& candidates) {
    constexpr size_t kMostCandidates = 256;  // it compares every pair
    keepLikeliest(candidates, kMostCandidates);
    merge(candidates);
    // It merges probabilities and leaves the logits, which are all that later stages read.
    for (auto& candidate : allOf(candidates)) {
      candidate.logit = candidates.size == 1 ? 0 : std::log(candidate.p);
    }
    candidates.sorted = false;
  };
  return sampler;
}

Sampler fixedTemperatureTraits(float temperature) {
  return {.divisor = temperature,
          .shortlist = temperature <= 0 ? std::optional<size_t>(1) : std::nullopt};
}

}  // namespace

std::optional<Sampler> makeSampler(const SamplerConfig& config, const Vocabulary& vocabulary,
                                   size_t nCtx, const std::string& path) {
  const auto size = static_cast<int32_t>(vocabulary.size());
  // In each case, `break` is for the settings that turn the sampler off.
  switch (config.type) {
    case SamplerType::LogitBias:
      if (config.logitBias.empty()) break;
      return logitBias(config, vocabulary, path);
    case SamplerType::Penalties:
      if (config.penaltyLastN == 0) break;
      if (config.penaltyRepeat == 1 && config.penaltyFreq == 0 && config.penaltyPresent == 0) break;
      return fromEngine(llama_sampler_init_penalties(size, window(config.penaltyLastN, nCtx),
                                                     config.penaltyRepeat, config.penaltyFreq,
                                                     config.penaltyPresent),
                        {.isSparse = true,
                         .raisesHeard = config.penaltyRepeat < 1 || config.penaltyFreq < 0 ||
                                        config.penaltyPresent < 0});
    case SamplerType::Dry:
      if (config.dryMultiplier == 0 || config.dryBase < 1 || config.dryPenaltyLastN == 0) break;
      return dry(config, vocabulary, nCtx);
    case SamplerType::TopNSigma:
      if (config.topNSigma <= 0) break;
      return fromEngine(llama_sampler_init_top_n_sigma(config.topNSigma));
    case SamplerType::TopK:
      if (config.topK <= 0) break;
      return fromEngine(llama_sampler_init_top_k(config.topK), {.shortlist = config.topK});
    case SamplerType::TailFree:
      if (config.tfsZ >= 1) break;
      return Sampler{[z = config.tfsZ, minKeep = config.minKeep](auto& candidates) {
        applyTailFree(candidates, z, minKeep);
      }};
    case SamplerType::Typical:
      if (config.typP >= 1) break;
      return fromEngine(llama_sampler_init_typical(config.typP, config.minKeep),
                        {.needsNonzeroProbabilities = true});
    case SamplerType::TopP:
      if (config.topP >= 1) break;
      return fromEngine(llama_sampler_init_top_p(config.topP, config.minKeep));
    case SamplerType::MinP:
      if (config.minP <= 0) break;
      return fromEngine(
          llama_sampler_init_min_p(config.minP, config.minKeep),
          {.reach = -std::log(config.minP), .fewest = std::max<size_t>(1, config.minKeep)});
    case SamplerType::Xtc:
      if (config.xtcProbability <= 0 || config.xtcThreshold > 0.5F) break;
      return fromEngine(llama_sampler_init_xtc(config.xtcProbability, config.xtcThreshold,
                                               config.minKeep, seedOf(config)));
    case SamplerType::Temperature:
      return fromEngine(llama_sampler_init_temp(config.temp), fixedTemperatureTraits(config.temp));
    case SamplerType::TemperatureExt:
      return fromEngine(
          llama_sampler_init_temp_ext(config.temp, config.dynatempRange, config.dynatempExponent),
          config.dynatempRange <= 0 ? fixedTemperatureTraits(config.temp) : Sampler());
    case SamplerType::Infill: return infill(vocabulary, path);
    case SamplerType::Mirostat:
      if (config.mirostat == 0) break;
      return fromEngine(config.mirostat == 1
                            ? llama_sampler_init_mirostat(size, seedOf(config), config.mirostatTau,
                                                          config.mirostatEta, 100)
                            : llama_sampler_init_mirostat_v2(seedOf(config), config.mirostatTau,
                                                             config.mirostatEta),
                        {.needsNonzeroProbabilities = true});
    case SamplerType::AdaptiveP:
      return fromEngine(llama_sampler_init_adaptive_p(config.adaptiveTarget, config.adaptiveDecay,
                                                      seedOf(config)));
    case SamplerType::Dist: return fromEngine(llama_sampler_init_dist(seedOf(config)));
  }
  return std::nullopt;
}

}  // namespace llamarunner
