#include "grammar/text.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"
#include "grammar/rules.h"

namespace llamarunner {
namespace {

using Escapes = Quoting::Escapes;

constexpr uint32_t kNever = UINT32_MAX / 2;
constexpr char32_t kHighHalves = 0xD800;
constexpr char32_t kLowHalves = 0xDC00;
constexpr char32_t kPastHalves = 0xE000;
// The characters of `\uD83E\uDD99`, counted from 1.
constexpr uint8_t kFirstHalfEnd = 6;
constexpr uint8_t kSecondHalfEnd = 12;

char32_t joined(char32_t high, char32_t low) {
  return 0x10000 + ((high - kHighHalves) << 10U) + (low - kLowHalves);
}

}  // namespace

// Builds a trie. The words are sorted, so only a state's last edge can match the next character.
Language Language::of(std::vector<std::string> words) {
  std::ranges::sort(words);
  Language trie{{State()}};
  for (std::string_view word : words) {
    uint32_t state = 0;
    while (!word.empty()) {
      const char32_t code = takeCharacter(word);
      std::vector<Edge>& edges = trie.states[state].edges;
      if (edges.empty() || edges.back().first != code)
        edges.push_back({code, code, static_cast<uint32_t>(trie.states.size())});
      state = edges.back().target;
      if (state == trie.states.size()) trie.states.emplace_back();
    }
    trie.states[state].accepts = true;
  }
  return trie;
}

Text::Text(std::shared_ptr<const Language> language, uint32_t least, uint32_t most, Quoting quoting)
    : language_(std::move(language)), least_(least), most_(most), quoting_(std::move(quoting)) {
  if (quoting_.endings.empty()) quoting_.endings = {quoting_.close};
  measure();
}

void Text::measure() {
  const auto& states = language_->states;
  const size_t count = states.size();
  shortest_.assign(count * (least_ + size_t{1}), kNever);
  std::vector<std::vector<uint32_t>> sources(count);
  std::vector<uint32_t> reached;
  for (uint32_t state = 0; state < count; ++state) {
    for (const auto& edge : states[state].edges) sources[edge.target].push_back(state);
    if (!states[state].accepts) continue;
    shortest_[state] = 0;
    reached.push_back(state);
  }
  for (size_t at = 0; at < reached.size(); ++at) {
    for (const uint32_t source : sources[reached[at]]) {
      if (shortest_[source] != kNever) continue;
      shortest_[source] = shortest_[reached[at]] + 1;
      reached.push_back(source);
    }
  }
  for (size_t row = count; row < shortest_.size(); row += count) {
    for (size_t state = 0; state < count; ++state) {
      for (const auto& edge : states[state].edges) {
        shortest_[row + state] =
            std::min(shortest_[row + state], shortest_[row - count + edge.target] + 1);
      }
    }
  }
}

bool Text::isWhole(Cursor at) const {
  return at.escape == 0 && at.length >= least_ && language_->states[at.state].accepts;
}

bool Text::canFinish(uint32_t state, uint32_t length) const {
  const size_t lacking = least_ - std::min(least_, length);
  const uint32_t more = shortest_[(lacking * language_->states.size()) + state];
  return more < kNever && uint64_t{length} + more <= most_;
}

bool Text::holdsAny(Cursor at, char32_t first, char32_t last) const {
  return std::ranges::any_of(language_->states[at.state].edges, [&](const auto& edge) {
    return std::max<char32_t>(edge.first, first) <= std::min<char32_t>(edge.last, last) &&
           canFinish(edge.target, at.length + 1);
  });
}

bool Text::takesAnyIn(Cursor at, char32_t first, char32_t last) const {
  if (at.escape > 0) return false;
  const char32_t closer = at.closed < quoting_.close.size() ? quoting_.close[at.closed] : 0;
  if (first <= closer && closer <= last && isWhole(at)) return true;
  return at.closed == 0 && holdsAny(at, first, last);
}

void Text::addBoundaries(std::vector<uint32_t>& boundaries) const {
  std::u32string codes = quoting_.close + quoting_.forbidden;
  for (const std::u32string& ending : quoting_.endings) codes += ending;
  for (const char32_t code : codes) boundaries.insert(boundaries.end(), {code, code + 1});
}

void Text::take(Cursor at, char32_t character, std::vector<Move>& moves) const {
  // With no upper bound, all lengths past the lower one are alike.
  const uint32_t length = most_ == kUnbounded ? std::min(at.length + 1, least_) : at.length + 1;
  for (const auto& [first, last, target] : language_->states[at.state].edges) {
    if (character < first || character > last || !canFinish(target, at.length + 1)) continue;
    const Cursor next{.state = target,
                      .length = length,
                      .ending = at.ending,
                      .matched = at.matched,
                      .isStarted = at.isStarted};
    moves.push_back({next, character});
  }
}

// Tracks the longest prefix of an ending that the text ends with. True if a whole ending matches.
bool Text::followEndings(Cursor& at, char32_t code) const {
  const auto& endings = quoting_.endings;
  const auto before = std::u32string_view(endings[at.ending]).substr(0, at.matched);
  for (size_t kept = before.size() + 1; kept-- > 0;) {
    for (size_t index = 0; index < endings.size(); ++index) {
      const std::u32string_view ending = endings[index];
      if (kept >= ending.size() || ending[kept] != code ||
          !before.ends_with(ending.substr(0, kept)))
        continue;
      at.ending = static_cast<uint8_t>(index);
      at.matched = static_cast<uint8_t>(kept + 1);
      return at.matched == ending.size();
    }
  }
  at.ending = at.matched = 0;
  return false;
}

void Text::step(Cursor at, char32_t code, std::vector<Move>& moves) const {
  if (at.escape > 0) return stepEscape(at, code, moves);
  const std::u32string& close = quoting_.close;
  const bool spellsEnding = followEndings(at, code);
  if (quoting_.hasOwnLines && !std::exchange(at.isStarted, true) && code == '\n')
    return moves.push_back({at});
  Cursor closing = at;
  if (quoting_.hasOwnLines && at.closed == 0 && code != '\n') closing.closed = 1;
  if (!close.empty() && code == close[closing.closed] && isWhole(at)) {
    if (++closing.closed == close.size()) {
      moves.emplace_back();
    } else if (!spellsEnding) {
      moves.push_back({closing});
    }
  }
  if (at.closed > 0 || spellsEnding || quoting_.forbidden.find(code) != std::u32string::npos)
    return;
  if (quoting_.escapes == Escapes::None) return take(at, code, moves);
  if (code == '\\') {
    const bool isNeeded = holdsAny(at, '"', '"') || holdsAny(at, '\\', '\\');
    at.escape = 1;
    if (isNeeded || mayEscape(at, 0, kLastCharacter)) moves.push_back({at});
  } else if (code >= ' ' ||
             (quoting_.escapes == Escapes::Python && (code == '\n' || code == '\t'))) {
    take(at, code, moves);
  }
}

bool Text::mayEscape(Cursor at, char32_t first, char32_t last) const {
  if (holdsAny(at, first, std::min(last, U'\x1F'))) return true;
  return quoting_.escapes != Escapes::Needed &&
         holdsAny(at, std::max(first, quoting_.hasPlainAscii ? U'\x7F' : U' '), last);
}

void Text::stepEscape(Cursor at, char32_t code, std::vector<Move>& moves) const {
  constexpr std::u32string_view kLetters = U"\"\\bfnrt/'";
  constexpr std::u32string_view kMeanings = U"\"\\\b\f\n\r\t/'";
  if (at.escape == 1 && code != 'u') {
    const size_t known = kLetters.size() -
                         static_cast<size_t>(quoting_.escapes != Escapes::Python) -
                         static_cast<size_t>(quoting_.escapes == Escapes::Needed);
    if (const size_t found = kLetters.find(code); found < known) take(at, kMeanings[found], moves);
  } else if (at.escape == 1 || at.escape == kFirstHalfEnd || at.escape == kFirstHalfEnd + 1) {
    const char32_t wanted = at.escape++ == kFirstHalfEnd ? '\\' : 'u';
    if (code == wanted && mayEscape(at, 0, kLastCharacter)) moves.push_back({at});
  } else {
    stepDigits(at, code, moves);
  }
}

void Text::stepDigits(Cursor at, char32_t code, std::vector<Move>& moves) const {
  const size_t digit = std::u32string_view(U"0123456789abcdefABCDEF").find(code);
  if (digit == std::u32string_view::npos) return;
  at.escaped = (at.escaped << 4U) | (digit < 16 ? digit : digit - 6);
  const bool isSecondHalf = ++at.escape > kFirstHalfEnd;
  const unsigned missingBits = 4 * ((isSecondHalf ? kSecondHalfEnd : kFirstHalfEnd) - at.escape);
  const char32_t first = (at.escaped << missingBits) & 0xFFFFU;
  const char32_t last = first + (1U << missingBits) - 1;
  if (isSecondHalf) {
    const char32_t high = (at.escaped << missingBits) >> 16U;
    if (last < kLowHalves || first >= kPastHalves) return;
    const char32_t lowest = joined(high, std::max(first, kLowHalves));
    if (!mayEscape(at, lowest, joined(high, std::min<char32_t>(last, kPastHalves - 1)))) return;
    return missingBits == 0 ? take(at, lowest, moves) : moves.push_back({at});
  }
  // No language holds a lone surrogate.
  const bool isAlone = mayEscape(at, first, last);
  if (isAlone && missingBits == 0) return take(at, first, moves);
  const bool startsPair =
      last >= kHighHalves && first < kLowHalves &&
      mayEscape(at, joined(std::max(first, kHighHalves), kLowHalves),
                joined(std::min<char32_t>(last, kLowHalves - 1), kPastHalves - 1));
  if (isAlone || startsPair) moves.push_back({at});
}

}  // namespace llamarunner
