#include "sampling/proposal.h"

#include "sampling/row_math.h"
#include "sampling/selectors.h"

namespace llamarunner {

void verify(const Proposal& proposal, Candidates& own, std::mt19937& random) {
  const Candidates& drawn = proposal.drawn;
  std::uniform_real_distribution<double> uniform;
  const size_t guessed = std::ranges::find(own.ids, drawn.chosen()) - own.ids.begin();
  if (guessed < own.size() &&
      uniform(random) * drawn.probability(drawn.selected) < own.probability(guessed)) {
    own.selected = guessed;
    return;
  }
  // By token, in the units of `own.weights`, and all zero between calls.
  thread_local std::vector<float> drafted;
  drafted.resize(std::max<size_t>({drafted.size(), std::ranges::max(drawn.ids) + size_t{1},
                                   std::ranges::max(own.ids) + size_t{1}}));
  const auto scale = static_cast<float>(own.total / drawn.total);
  for (size_t at = 0; at < drawn.size(); ++at) drafted[drawn.ids[at]] = drawn.weights[at] * scale;
  thread_local std::vector<float> excess;
  excess.resize(own.size());
  for (size_t at = 0; at < own.size(); ++at)
    excess[at] = std::max(0.0F, own.weights[at] - drafted[own.ids[at]]);
  for (const Token token : drawn.ids) drafted[token] = 0;
  // Rounding may leave no excess.
  own.selected = drawIndex(excess, sumOf(excess), random).value_or(own.selected);
}

}  // namespace llamarunner
