#include "jobs/held_tokens.h"

#include <utility>

namespace llamarunner {
namespace {

constexpr size_t kMostRepeats = 20;

}  // namespace

std::string HeldTokens::textWith(Token token) const {
  return text_ + withoutBlanks(vocabulary_.piece(token));
}

const FalseStart* HeldTokens::completedBy(Token token, bool isLastToken) const {
  if (repeats_ > 0) return repeats_ > kMostRepeats || isLastToken ? &starts_.all.back() : nullptr;
  const std::string text = textWith(token);
  const auto found = std::ranges::find_if(starts_.all, [&](const FalseStart& start) {
    if (start.remedy == FalseStart::Remedy::EndList) return false;
    if (start.isDoubtful && isFirst_ && suspectFrom(text) == 0) return false;
    return start.isOnlyFirst ? isFirst_ && text.starts_with(start.text)
                             : text.find(start.text) != std::string::npos;
  });
  return found == starts_.all.end() ? nullptr : &*found;
}

bool HeldTokens::opensCall(Token token) const {
  const std::string text = textWith(token);
  return !text.empty() && std::ranges::any_of(starts_.callOpenings, [&](const std::string& each) {
    const std::string opening = withoutBlanks(each);
    return text.starts_with(opening) || opening.starts_with(text);
  });
}

bool HeldTokens::mentionsOpening(Token token) const {
  std::string text;
  for (const Held& held : held_) text += vocabulary_.piece(held.token);
  text += vocabulary_.piece(token);
  return !isFirst_ && std::ranges::any_of(starts_.callOpenings, [&](const std::string& opening) {
    const size_t at = text.find(opening);
    if (at == std::string::npos) return false;
    const std::string after = text.substr(at + opening.size());
    const bool isWord = after.size() > 1 && after[0] == ' ' && after[1] >= 'a' && after[1] <= 'z';
    return isWord || after == " " || after.find_first_of("`'\".,;:)") == 0;
  });
}

// Where the longest suffix of `text` begins that is also a prefix of some false start.
size_t HeldTokens::suspectFrom(std::string_view text) const {
  size_t from = text.size();
  for (const FalseStart& start : starts_.all) {
    const size_t places = start.isOnlyFirst ? static_cast<size_t>(isFirst_) : from;
    for (size_t at = 0; at < std::min(places, from); ++at) {
      if (start.text.starts_with(text.substr(at))) from = at;
    }
  }
  return from;
}

void HeldTokens::watchForRepeats(std::string_view text) {
  const bool hadBegun = calls_.hasBegun();
  const std::vector<std::string> calls = calls_.follow(text, starts_.callOpenings);
  if (calls_.hasBegun() && !hadBegun) starts_.all.clear();  // arguments may hold any text
  for (const std::string& call : calls) {
    if (std::ranges::count(starts_.all, "," + call, &FalseStart::text) > 0) {
      ++repeats_;
    } else {
      starts_.all.push_back({"," + call, FalseStart::Remedy::EndList});
    }
  }
  if (calls_.hasEnded()) stopWatching();
}

Tokens HeldTokens::add(Token token, const std::optional<Grammar>& grammar) {
  const size_t before = text_.size();
  text_ = textWith(token);
  if (starts_.endsLoops) watchForRepeats(std::string_view(text_).substr(before));
  size_t cleared = repeats_ > 0 ? 0 : suspectFrom(text_);
  // Copying a grammar is not free, and most tokens go straight through.
  const bool mayReturn = repeats_ > 0 ? held_.empty() : cleared < text_.size();
  held_.push_back({token, text_.size() - before, mayReturn ? grammar : std::nullopt});
  Tokens released;
  for (; !held_.empty() && held_.front().length <= cleared; held_.pop_front()) {
    const size_t length = held_.front().length;
    released.push_back(held_.front().token);
    isFirst_ &= length == 0;
    cleared -= length;
    text_.erase(0, length);
  }
  return released;
}

Tokens HeldTokens::takeAll() {
  text_.clear();
  calls_ = {};
  repeats_ = 0;
  Tokens tokens;
  for (const Held& held : std::exchange(held_, {})) tokens.push_back(held.token);
  return tokens;
}

}  // namespace llamarunner
