#include "chat/turns.h"

#include "schedule/media_tokens.h"

namespace llamarunner {
namespace {

// Most templates end every message with a token that ends generation.
std::set<size_t> afterTurnEnds(const Tokens& prompt, const Vocabulary& vocabulary) {
  std::vector<size_t> ends;
  for (size_t at = 1; at < prompt.size(); ++at) {
    if (!isMedia(prompt[at]) && vocabulary.endsGeneration(prompt[at])) ends.push_back(at + 1);
  }
  if (ends.size() > 3) ends.erase(ends.begin() + 1, ends.end() - 2);
  return {ends.begin(), ends.end()};
}

}  // namespace

std::set<size_t> turnStarts(const Tokens& prompt, const Vocabulary& vocabulary,
                            const std::vector<TurnMarker>& markers) {
  std::map<size_t, bool> turns;  // where each starts, and whether it is the user's
  for (const auto& [text, isUser] : markers) {
    const Tokens tokens = vocabulary.tokenize(text, {.addBosAndEos = false});
    for (size_t at = 0; !tokens.empty() && at + tokens.size() <= prompt.size(); ++at) {
      if (std::equal(tokens.begin(), tokens.end(), &prompt[at])) turns.emplace(at, isUser);
    }
  }
  const auto isUser = [](const auto& turn) { return turn.second; };
  const auto lastUser = std::find_if(turns.rbegin(), turns.rend(), isUser);
  if (lastUser == turns.rend() || lastUser == turns.rbegin())
    return afterTurnEnds(prompt, vocabulary);
  return {std::ranges::find_if(turns, isUser)->first, lastUser->first, std::prev(lastUser)->first,
          turns.rbegin()->first};
}

}  // namespace llamarunner
