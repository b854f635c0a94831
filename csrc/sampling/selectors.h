// The samplers that choose the token. Each leaves the candidates weighed, with `selected` set.
#pragma once

#include <random>

#include "sampling/candidates.h"

namespace llamarunner {

// Draws in proportion to the weights, which add up to `total`. Rounding may leave it with none.
std::optional<size_t> drawIndex(std::span<const float> weights, double total, std::mt19937& random);
void drawFrom(Candidates& candidates, std::mt19937& random);

// Cuts the candidates so that the surprise of its draws stays near `tau`.
class Mirostat {
 public:
  Mirostat(const SamplerConfig& config, size_t vocabularySize, uint32_t seed);
  void apply(Candidates& candidates);

 private:
  size_t countByZipf(const Candidates& candidates) const;

  int version_;
  float tau_;
  float eta_;
  float mu_;  // the most surprise that is let through, in bits
  double vocabularySize_;
  std::mt19937 random_;
};

// Prefers tokens whose probability is near a target, which moves to make up for past choices.
class AdaptiveP {
 public:
  AdaptiveP(const SamplerConfig& config, uint32_t seed);
  void apply(Candidates& candidates);
  void accept(Token token);

 private:
  float target_;
  float decay_;
  double mean_;  // of the chosen tokens' probabilities, with recent ones counting most
  std::optional<std::pair<Token, double>> lastDraw_;
  std::mt19937 random_;
};

}  // namespace llamarunner
