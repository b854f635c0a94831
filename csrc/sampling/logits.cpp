#include "sampling/logits.h"

#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "sampling/row_math.h"

namespace llamarunner {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

constexpr Token kBlock = 64;

// Without an early exit, so that the compiler compares a vector at a time.
static bool isBlockBelow(Logits from, float threshold) {
  if (from.size() < kBlock) return false;
  int above = 0;
  for (Token at = 0; at < kBlock; ++at) above |= from[at] > threshold ? 1 : 0;
  return above == 0;
}

void selectLikeliest(Logits logits, size_t count, const TokenFilter& filter, Shortlist& result) {
  result.clear();
  if (count == 0) return;
  const auto cut = [&] {
    std::nth_element(result.begin(), result.begin() + static_cast<ptrdiff_t>(count - 1),
                     result.end(), isLikelier);
    result.resize(count);
  };
  // After the first few hundred tokens, nearly all fail the one comparison with the threshold.
  float threshold = -kInfinity;
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (token % kBlock == 0 && isBlockBelow(logits.subspan(token), threshold)) {
      token += kBlock - 1;
      continue;
    }
    const float logit = logits[token];
    if (!(logit > threshold) || logit == kInfinity || (filter && !filter(token))) continue;
    result.push_back({token, logit, 0});
    if (result.size() == 2 * count) {
      cut();
      threshold = result.back().logit;
    }
  }
  if (result.size() > count) cut();
  std::sort(result.begin(), result.end(), isLikelier);
}

void setProbabilities(Shortlist& likeliestFirst) {
  float total = 0;
  for (auto& each : likeliestFirst) {
    each.p = std::exp(each.logit - likeliestFirst[0].logit);
    total += each.p;
  }
  for (auto& each : likeliestFirst) each.p /= total;
}

double logSumExp(Logits logits) {
  const float largest = extremesOf(logits).second;
  std::array<float, 2048> weights;
  double sum = 0;
  for (size_t first = 0; first < logits.size(); first += weights.size()) {
    const Logits run = logits.subspan(first, std::min(weights.size(), logits.size() - first));
    exponentiate(run, largest, weights.data());
    sum += sumOf(std::span(weights).first(run.size()));
  }
  if (!std::isfinite(sum)) throw modelError("the model computed NaN; its weights are damaged");
  return largest + std::log(sum);
}

ScoredToken scoredToken(const Vocabulary& vocabulary, Token token, double logprob) {
  // JSON has no infinity.
  ScoredToken scored{token, vocabulary.piece(token), {}, std::max(logprob, -1e30)};
  for (const char byte : scored.piece) scored.utf8.push_back(static_cast<uint8_t>(byte));
  return scored;
}

TokenLogprobs scoreChoice(const Vocabulary& vocabulary, Logits logits, Token chosen,
                          size_t rivals) {
  const double total = logSumExp(logits);
  TokenLogprobs scores{scoredToken(vocabulary, chosen, logits[chosen] - total), {}};
  Shortlist likeliest;
  selectLikeliest(logits, rivals, nullptr, likeliest);
  for (const auto& rival : likeliest) {
    scores.top.push_back(scoredToken(vocabulary, rival.id, rival.logit - total));
  }
  return scores;
}

std::vector<float> guide(Logits logits, Logits negative, float scale) {
  const auto offset = static_cast<float>(logSumExp(logits) - logSumExp(negative));
  std::vector<float> guided(logits.size());
  for (size_t token = 0; token < guided.size(); ++token) {
    guided[token] = logits[token] + ((scale - 1) * (logits[token] - negative[token] - offset));
  }
  return guided;
}

}  // namespace llamarunner
