#include "sampling/samplers.h"

#include <cmath>
#include <unordered_map>

#include "base/error.h"
#include "os/system.h"
#include "sampling/filters.h"
#include "sampling/selectors.h"

namespace llamarunner {
namespace {

uint32_t seedOf(const SamplerConfig& config) {
  uint32_t seed = config.seed.value_or(0);
  if (!config.seed) fillRandom(&seed, sizeof seed);
  return seed;
}

// To the engine, -1 means "off". The window sizes a buffer, so it is capped too.
int32_t window(int32_t lastN, size_t nCtx) {
  return static_cast<int32_t>(lastN < 0 ? nCtx : std::min<size_t>(lastN, nCtx));
}

// Wraps one of llama.cpp's samplers as a sparse one, and takes ownership of it.
Sampler fromEngine(llama_sampler* made, bool raisesHeard) {
  const std::shared_ptr<llama_sampler> engine(made, llama_sampler_free);
  const auto adjust = [engine](Shortlist& few) {
    llama_token_data_array array{few.data(), few.size(), -1, false};
    llama_sampler_apply(engine.get(), &array);
    few.resize(array.size);
  };
  return {.adjust = adjust,
          .accept = [engine](Token token) { llama_sampler_accept(engine.get(), token); },
          .raisesHeard = raisesHeard};
}

// A sampler that calls `filter` with the candidates and then `settings`.
template <class Filter, class... Settings>
Sampler filterWith(Filter filter, Settings... settings) {
  return {[=](Candidates& candidates) { filter(candidates, settings...); }};
}

Sampler logitBias(const SamplerConfig& config, const Vocabulary& vocabulary,
                  const std::string& path) {
  Sampler sampler;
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
  sampler.adjust = [biases = std::move(biases)](Shortlist& few) {
    for (auto& each : few) {
      if (const auto found = biases.find(each.id); found != biases.end())
        each.logit += found->second;
    }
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
      config.dryMultiplier < 0);
}

Sampler infill(const Vocabulary& vocabulary, const std::string& path) {
  if (llama_vocab_eos(vocabulary.get()) == LLAMA_TOKEN_NULL) {
    throw optionError(path, "infill needs a model with an end-of-text token");
  }
  const auto merge = fromEngine(llama_sampler_init_infill(vocabulary.get()), false).adjust;
  return {[merge](Candidates& candidates) {
    constexpr size_t kMostCandidates = 256;  // it compares every pair
    Shortlist few = candidates.likeliestIndices(kMostCandidates);
    for (auto& each : few) each.id = candidates.ids[each.id];
    const llama_token_data likeliest = few[0];
    merge(few);
    // It merges probabilities and leaves the logits, which are all that later stages read.
    for (auto& each : few) each.logit = few.size() == 1 ? 0 : std::log(each.p);
    std::erase_if(few, [](const auto& each) { return !std::isfinite(each.logit); });
    candidates.assign(few.empty() ? Shortlist{likeliest} : few);
  }};
}

Sampler topK(size_t count) {
  return {.apply = [count](Candidates& candidates) { candidates.keepLikeliest(count); },
          .shortlist = count};
}

Sampler minP(const SamplerConfig& config) {
  Sampler sampler = filterWith(applyMinP, config.minP, config.minKeep);
  sampler.reach = -std::log(config.minP);
  sampler.fewest = std::max<size_t>(1, config.minKeep);
  return sampler;
}

Sampler xtc(const SamplerConfig& config) {
  return {[random = std::mt19937(seedOf(config)), chance = config.xtcProbability,
           threshold = config.xtcThreshold,
           minKeep = config.minKeep](Candidates& candidates) mutable {
    if (candidates.size() > 1 && std::uniform_real_distribution<float>()(random) <= chance)
      excludeTopChoices(candidates, threshold, minKeep);
  }};
}

Sampler temperature(float value) {
  Sampler sampler = filterWith(applyTemperature, value);
  sampler.divisor = value;
  if (value <= 0) sampler.shortlist = 1;
  return sampler;
}

Sampler adaptiveP(const SamplerConfig& config) {
  const auto state = std::make_shared<AdaptiveP>(config, seedOf(config));
  return {.apply = [state](Candidates& candidates) { state->apply(candidates); },
          .accept = [state](Token token) { state->accept(token); }};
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
      return fromEngine(
          llama_sampler_init_penalties(size, window(config.penaltyLastN, nCtx),
                                       config.penaltyRepeat, config.penaltyFreq,
                                       config.penaltyPresent),
          config.penaltyRepeat < 1 || config.penaltyFreq < 0 || config.penaltyPresent < 0);
    case SamplerType::Dry:
      if (config.dryMultiplier == 0 || config.dryBase < 1 || config.dryPenaltyLastN == 0) break;
      return dry(config, vocabulary, nCtx);
    case SamplerType::TopNSigma:
      if (config.topNSigma <= 0) break;
      return filterWith(applyTopNSigma, config.topNSigma);
    case SamplerType::TopK:
      if (config.topK <= 0) break;
      return topK(config.topK);
    case SamplerType::TailFree:
      if (config.tfsZ >= 1) break;
      return filterWith(applyTailFree, config.tfsZ, config.minKeep);
    case SamplerType::Typical:
      if (config.typP >= 1) break;
      return filterWith(applyTypical, config.typP, config.minKeep);
    case SamplerType::TopP:
      if (config.topP >= 1) break;
      return filterWith(applyTopP, config.topP, config.minKeep);
    case SamplerType::MinP:
      if (config.minP <= 0) break;
      return minP(config);
    case SamplerType::Xtc:
      if (config.xtcProbability <= 0 || config.xtcThreshold > 0.5F) break;
      return xtc(config);
    case SamplerType::Temperature: return temperature(config.temp);
    case SamplerType::TemperatureExt:
      if (config.dynatempRange <= 0) return temperature(config.temp);
      return filterWith(applyDynamicTemperature, std::max(0.0F, config.temp - config.dynatempRange),
                        config.temp + config.dynatempRange, config.dynatempExponent);
    case SamplerType::Infill: return infill(vocabulary, path);
    case SamplerType::Mirostat:
      if (config.mirostat == 0) break;
      return Sampler{[state = Mirostat(config, vocabulary.size(), seedOf(config))](
                         Candidates& candidates) mutable { state.apply(candidates); }};
    case SamplerType::AdaptiveP: return adaptiveP(config);
    case SamplerType::Dist:
      return Sampler{[random = std::mt19937(seedOf(config))](Candidates& candidates) mutable {
        drawFrom(candidates, random);
      }};
  }
  return std::nullopt;
}

}  // namespace llamarunner
