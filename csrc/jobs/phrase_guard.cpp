#include "jobs/phrase_guard.h"

#include <algorithm>

namespace llamarunner {
namespace {

std::string asciiLower(std::string_view text) {
  std::string lower(text);
  for (char& each : lower) {
    if (each >= 'A' && each <= 'Z') each = static_cast<char>(each - 'A' + 'a');
  }
  return lower;
}

}  // namespace

PhraseGuard::PhraseGuard(const std::vector<std::string>& phrases) {
  std::vector<std::string> sorted(phrases.size());
  std::ranges::transform(phrases, sorted.begin(), asciiLower);
  std::ranges::sort(sorted);
  for (std::string& phrase : sorted) {
    if (phrase.empty() || (isOn() && phrase.starts_with(phrases_.back()))) continue;
    longest_ = std::max(longest_, phrase.size());
    phrases_.push_back(std::move(phrase));
  }
}

std::string PhraseGuard::textWith(std::string_view more) const {
  std::string text = shownEnd_;
  for (const Unshown& each : unshown_) text += each.text;
  return text + asciiLower(more);
}

// Where the first phrase in the text starts, or the text's length.
size_t PhraseGuard::phraseStart(std::string_view text) const {
  for (size_t at = 0; at < text.size(); ++at) {
    const auto after = std::ranges::upper_bound(phrases_, text.substr(at), std::less());
    if (after != phrases_.begin() && text.substr(at).starts_with(*(after - 1))) return at;
  }
  return text.size();
}

// Where the longest end of the text starts that some phrase starts with, or the text's length.
size_t PhraseGuard::suspectStart(std::string_view text) const {
  for (size_t at = text.size() - std::min(text.size(), longest_); at < text.size(); ++at) {
    const auto found = std::ranges::lower_bound(phrases_, text.substr(at), std::less());
    if (found != phrases_.end() && found->starts_with(text.substr(at))) return at;
  }
  return text.size();
}

// The first unshown token whose text ends after this offset of `textWith`, or their count.
size_t PhraseGuard::indexAt(size_t offset) const {
  size_t index = 0;
  for (size_t end = shownEnd_.size(); index < unshown_.size(); ++index) {
    end += unshown_[index].text.size();
    if (end > offset) break;
  }
  return index;
}

bool PhraseGuard::canReturnTo(const Unshown& token) const {
  return token.steeringBefore && token.releasedBefore >= shown_;
}

std::span<const Token> PhraseGuard::banned() const {
  const auto found = banned_.find(next());
  return found == banned_.end() ? std::span<const Token>() : found->second;
}

std::optional<size_t> PhraseGuard::faultOf(std::string_view text) const {
  if (!isOn()) return std::nullopt;
  const std::string whole = textWith(text);
  const size_t start = phraseStart(whole);
  if (start == whole.size()) return std::nullopt;
  // Where a grammar leaves little choice, a ban could rule out "red bus" along with "red car".
  size_t index = indexAt(start);
  while (index < unshown_.size() && !(unshown_[index].isFree && canReturnTo(unshown_[index])))
    ++index;
  return shown_ + index;
}

std::optional<size_t> PhraseGuard::previous() const {
  if (unshown_.empty() || !canReturnTo(unshown_.back())) return std::nullopt;
  return next() - 1;
}

void PhraseGuard::add(Token token, std::string_view text, const Steering& steering, bool isFree) {
  const std::string whole = textWith(text);
  const bool isSuspect = suspectStart(whole) < whole.size();
  unshown_.push_back({token, asciiLower(text), released_, isFree,
                      isSuspect ? std::make_unique<Steering>(steering) : nullptr});
}

Tokens PhraseGuard::show(size_t count) {
  Tokens tokens;
  for (; shown_ < count; ++shown_, unshown_.pop_front()) {
    tokens.push_back(unshown_.front().token);
    shownEnd_ += unshown_.front().text;
  }
  shownEnd_.erase(0, suspectStart(shownEnd_));
  banned_.erase(banned_.begin(), banned_.lower_bound(shown_));
  return tokens;
}

Tokens PhraseGuard::pass(const Tokens& released) {
  if (!isOn()) return released;
  released_ += released.size();
  const size_t suspect = indexAt(suspectStart(textWith("")));
  // Going back also restores what the steering was holding then.
  return show(suspect < unshown_.size() ? unshown_[suspect].releasedBefore : released_);
}

Tokens PhraseGuard::passAll(const Tokens& released) {
  return isOn() ? show(released_ += released.size()) : released;
}

std::unique_ptr<Steering> PhraseGuard::goBackTo(size_t position) {
  Unshown first = std::move(unshown_.at(position - shown_));
  dropFrom(position);
  banned_[position].push_back(first.token);
  released_ = first.releasedBefore;
  return std::move(first.steeringBefore);
}

void PhraseGuard::dropFrom(size_t position) {
  while (next() > position && !unshown_.empty()) unshown_.pop_back();
  banned_.erase(banned_.upper_bound(position), banned_.end());
}

}  // namespace llamarunner
