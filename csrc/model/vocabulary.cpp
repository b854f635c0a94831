#include "model/vocabulary.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/scoped.h"
#include "base/utf8.h"
#include "hooks/word_memo.h"

namespace llamarunner {
namespace {

constexpr int kControl = LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_UNKNOWN;
constexpr std::string_view kSpaces = " \t\n\r\f\v";
constexpr std::string_view kGuard = "\xEF\xB7\x90";
// The engine's regexes recurse once per character of a word, so a longer one is cut.
constexpr size_t kLongestWord = 32768;
constexpr size_t kPieceBytes = 16384;
constexpr size_t kShortestCached = 256;
constexpr size_t kCacheBytes = size_t{8} << 20;

// Calls an engine function that returns minus the size it needs when its buffer is too small.
template <class Buffer, class Fill>
Buffer filled(size_t guess, const Fill& fill) {
  Buffer buffer(guess, 0);
  int32_t size = fill(buffer.data(), static_cast<int32_t>(buffer.size()));
  if (size < 0) {
    buffer.resize(-static_cast<int64_t>(size));
    size = fill(buffer.data(), static_cast<int32_t>(buffer.size()));
  }
  buffer.resize(std::max(size, 0));
  return buffer;
}

void addLongWordCuts(std::string_view text, std::vector<size_t>& cuts) {
  size_t wordStart = 0;
  for (size_t at = 1; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte < 0x80 && std::isalnum(byte) && kSpaces.find(text[at - 1]) != std::string_view::npos) {
      wordStart = at;
    } else if (at - wordStart >= kLongestWord && (byte & 0xC0) != 0x80) {
      cuts.push_back(at);
      wordStart = at;
    }
  }
}

size_t afterCharacter(std::string_view text, size_t at) {
  return at + scanCharacter(text.substr(at)).length;
}

// The first `length` bytes that are not in guards.
std::string withoutGuards(std::string_view text, size_t length) {
  std::string bare;
  while (!text.empty() && bare.size() < length) {
    const bool isGuard = text.starts_with(kGuard);
    if (!isGuard) bare += text[0];
    text.remove_prefix(isGuard ? kGuard.size() : 1);
  }
  return bare;
}

void checkSpans(const std::vector<uint32_t>& spans, size_t textSize) {
  if (spans.size() % 2 != 0 || !std::is_sorted(spans.begin(), spans.end()) ||
      (!spans.empty() && spans.back() > textSize)) {
    throw optionError("literalSpans", "must be ascending pairs of offsets into the text");
  }
}

bool overlapsSpan(const std::vector<uint32_t>& spans, const Marker& marker) {
  const auto next = std::upper_bound(spans.begin(), spans.end(), marker.start);
  return (next - spans.begin()) % 2 == 1 || (next != spans.end() && *next < marker.end);
}

}  // namespace

Vocabulary::Vocabulary(const llama_vocab* vocab, const Tokens& moreEnds)
    : vocab_(vocab),
      cache_(kCacheBytes, [](const Tokens& tokens) { return tokens.capacity() * sizeof(Token); }) {
  if (llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_WPM) wordPiece_.emplace(vocab);
  pieces_.resize(llama_vocab_n_tokens(vocab));
  for (Token token = 0; token < static_cast<Token>(pieces_.size()); ++token) {
    pieces_[token] = filled<std::string>(15, [&](char* buffer, int32_t capacity) {
      return llama_token_to_piece(vocab, token, buffer, capacity, 0, true);
    });
    if (llama_vocab_is_eog(vocab, token) || std::ranges::find(moreEnds, token) != moreEnds.end())
      generationEnds_.push_back(token);
    const std::string_view text = llama_vocab_get_text(vocab, token);
    const int attributes = llama_vocab_get_attr(vocab, token);
    if (!text.empty() && (attributes & (kControl | LLAMA_TOKEN_ATTR_USER_DEFINED)) != 0) {
      markers_.emplace(text, token);
      markerLengths_.insert(text.size());
      markerFirstBytes_.set(static_cast<unsigned char>(text[0]));
    }
  }
}

const Tokens& Vocabulary::sortedByPiece() const {
  std::call_once(isSorted_, [&] {
    sorted_.resize(size());
    std::iota(sorted_.begin(), sorted_.end(), 0);
    std::ranges::sort(sorted_, {}, [&](Token token) { return std::string_view(pieces_[token]); });
  });
  return sorted_;
}

const PieceTrie& Vocabulary::trie() const {
  std::call_once(hasTrie_, [&] { trie_.emplace(*this); });
  return *trie_;  // NOLINT(bugprone-unchecked-optional-access)
}

bool Vocabulary::isControl(Token token) const {
  return (llama_vocab_get_attr(vocab_, token) & kControl) != 0;
}

void Vocabulary::check(Token token, const std::string& path) const {
  if (static_cast<size_t>(token) >= size()) {
    throw optionError(path, "token " + std::to_string(token) + " is outside the vocabulary (0 to " +
                                std::to_string(size() - 1) + ")");
  }
}

void Vocabulary::check(const Tokens& tokens, const std::string& path) const {
  for (size_t index = 0; index < tokens.size(); ++index) {
    if (static_cast<size_t>(tokens[index]) >= size()) check(tokens[index], itemPath(path, index));
  }
}

std::optional<Marker> Vocabulary::markerAt(std::string_view text, size_t at) const {
  for (const size_t length : markerLengths_) {
    const auto match = markers_.find(text.substr(at, length));
    if (match == markers_.end()) continue;
    const auto& [name, token] = *match;
    const bool isTag = name.size() > 2 && (name[0] == '<' || name[0] == '[');
    return Marker{at, at + name.size(), token, isControl(token), isTag};
  }
  return std::nullopt;
}

// Calls `visit` with each marker and whether it is guarded; a guarded one ends at its guard.
// `visit` returns whether the marker is a token. If not, another may start inside it.
template <class Visit>
void Vocabulary::forEachMarker(std::string_view text, const Visit& visit) const {
  for (size_t at = 0; at < text.size(); ++at) {
    if (!markerFirstBytes_[static_cast<unsigned char>(text[at])]) continue;
    const size_t second = afterCharacter(text, at);
    const bool hasGuard = text.substr(second).starts_with(kGuard);
    auto marker = hasGuard ? markerAt(withoutGuards(text.substr(at), *markerLengths_.begin()), 0)
                           : markerAt(text, at);
    if (!marker) continue;
    marker->start = at;
    if (hasGuard) marker->end = second + kGuard.size();
    if (visit(*marker, hasGuard)) at = marker->end - 1;
  }
}

std::vector<Marker> Vocabulary::findMarkers(std::string_view text) const {
  std::vector<Marker> found;
  forEachMarker(text, [&](const Marker& marker, bool hasGuard) {
    if (!hasGuard) found.push_back(marker);
    return !hasGuard;
  });
  return found;
}

std::string Vocabulary::guarded(std::string_view text,
                                const std::function<bool(const Marker&)>& isText) const {
  std::string result;
  size_t copied = 0;
  forEachMarker(text, [&](const Marker& marker, bool hasGuard) {
    if (!hasGuard && !isText(marker)) return true;
    const size_t second = afterCharacter(text, marker.start);
    result.append(text, copied, second - copied).append(kGuard);
    copied = second;
    return false;
  });
  return result.append(text, copied);
}

Tokens Vocabulary::encode(std::string_view text) const {
  if (wordPiece_) return wordPiece_->tokenize(text);
  try {
    return filled<Tokens>(text.size() + 4, [&](Token* buffer, int32_t capacity) {
      return llama_tokenize(vocab_, text.data(), static_cast<int32_t>(text.size()), buffer,
                            capacity, false, false);
    });
  } catch (const std::out_of_range&) {
    throw modelError("the model's vocabulary has no token for a byte of this text");
  }
}

Tokens Vocabulary::tokenizeContinuation(std::string_view text) const {
  // A control character takes the leading space, and merges with nothing that follows it.
  const Tokens lead = encode("\x02");
  Tokens tokens = encode("\x02" + std::string(text));
  if (commonPrefix(lead, tokens) < lead.size()) return encode(text);
  tokens.erase(tokens.begin(), tokens.begin() + std::ssize(lead));
  return tokens;
}

Tokens Vocabulary::tokenizePiece(std::string_view text, bool continues, bool usesCache) const {
  throwIfCancelled();
  if (continues) return tokenizeContinuation(text);
  if (!usesCache || text.size() < kShortestCached) return encode(text);
  return *cache_.get(text, [&] { return encode(text); });
}

// Tokenizers differ in what they join across a space, so this tries the text around it.
bool Vocabulary::canCutAt(std::string_view text, size_t at) const {
  constexpr size_t kReach = 256;
  const size_t start = characterStart(text, at - kReach);
  const size_t end = characterStart(text, at + kReach);
  Tokens apart = encode(text.substr(start, at - start));
  const Tokens rest = tokenizeContinuation(text.substr(at, end - at));
  apart.insert(apart.end(), rest.begin(), rest.end());
  return apart == encode(text.substr(start, end - start));
}

// The engine cannot be stopped within a text, so a long one goes to it in pieces.
size_t Vocabulary::pieceLength(std::string_view text) const {
  for (size_t from = kPieceBytes; from + kPieceBytes < text.size(); from += kPieceBytes / 8) {
    const size_t at = text.find_first_of(" \n", text.find_first_not_of(kSpaces, from));
    if (at > text.size() - kPieceBytes) break;
    if (canCutAt(text, at)) return at;
    throwIfCancelled();
    from = at;
  }
  return text.size();
}

void Vocabulary::appendPlain(std::string_view text, std::vector<size_t> cuts,
                             TokenizerEffort effort, Tokens& tokens) const {
  addLongWordCuts(text, cuts);
  cuts.push_back(text.size());
  std::sort(cuts.begin(), cuts.end());
  size_t start = 0;
  for (const size_t cut : cuts) {
    while (start < cut && tokens.size() <= effort.enough) {
      const std::string_view piece =
          text.substr(start, pieceLength(text.substr(start, cut - start)));
      const Tokens more = tokenizePiece(piece, start > 0, effort.usesCache);
      tokens.insert(tokens.end(), more.begin(), more.end());
      start += piece.size();
    }
  }
}

// The markers are found here and not by the engine, which cannot leave some as text, and whose
// search takes time that grows with the square of their number.
Tokens Vocabulary::tokenize(std::string_view text, const TokenizationOptions& options,
                            TokenizerEffort effort) const {
  checkSpans(options.literalSpans, text.size());
  hooks::MergedWords words;
  const Scoped remembering(hooks::mergedWords, &words);
  Tokens tokens;
  std::string plain;  // since the last token, up to `start`
  size_t start = 0;
  std::vector<size_t> cuts;
  forEachMarker(text, [&](const Marker& marker, bool hasGuard) {
    if (marker.start < start || tokens.size() > effort.enough) return false;
    if (hasGuard || overlapsSpan(options.literalSpans, marker)) {
      const size_t second = afterCharacter(text, marker.start);
      plain.append(text, start, second - start);
      start = hasGuard ? marker.end : second;
      // The engine cannot match a marker that is split between two calls.
      if (!marker.isControl) cuts.push_back(plain.size());
      return false;
    }
    if (marker.isControl && !options.parseSpecilControlTokens) return false;

    const int attributes = llama_vocab_get_attr(vocab_, marker.token);
    plain.append(text, start, marker.start - start);
    if ((attributes & LLAMA_TOKEN_ATTR_LSTRIP) != 0)
      plain.erase(plain.find_last_not_of(kSpaces) + 1);
    std::erase_if(cuts, [&](size_t cut) { return cut >= plain.size(); });
    appendPlain(std::exchange(plain, {}), std::exchange(cuts, {}), effort, tokens);
    if (tokens.size() <= effort.enough) tokens.push_back(marker.token);
    start = marker.end;
    if ((attributes & LLAMA_TOKEN_ATTR_RSTRIP) != 0) {
      start = std::min(text.find_first_not_of(kSpaces, start), text.size());
    }
    return true;
  });
  if (tokens.size() > effort.enough) return tokens;
  appendPlain(plain.append(text, start), std::move(cuts), effort, tokens);
  if (options.addBosAndEos) addBosAndEos(tokens);
  return tokens;
}

void Vocabulary::addBosAndEos(Tokens& tokens) const {
  const bool wordPiece = llama_vocab_type(vocab_) == LLAMA_VOCAB_TYPE_WPM;
  const Token bos = llama_vocab_bos(vocab_);
  const Token eos = wordPiece ? llama_vocab_sep(vocab_) : llama_vocab_eos(vocab_);
  if ((wordPiece || llama_vocab_get_add_bos(vocab_)) && bos != LLAMA_TOKEN_NULL &&
      (tokens.empty() || tokens.front() != bos)) {
    tokens.insert(tokens.begin(), bos);
  }
  if ((wordPiece || llama_vocab_get_add_eos(vocab_)) && eos != LLAMA_TOKEN_NULL &&
      (tokens.empty() || tokens.back() != eos)) {
    tokens.push_back(eos);
  }
}

std::string Vocabulary::detokenize(const Tokens& tokens, bool renderSpecial) const {
  std::string text;
  std::vector<std::pair<size_t, Token>> starts;
  for (const Token token : tokens) {
    if (!renderSpecial && isControl(token)) continue;
    starts.emplace_back(text.size(), token);
    text += piece(token);
  }
  if (renderSpecial) {
    // Beside real markers, those that other tokens spell have to be told apart.
    text = guarded(text, [&](const Marker& marker) {
      const auto after =
          std::ranges::upper_bound(starts, marker.start, {}, &std::pair<size_t, Token>::first);
      return (marker.isControl || marker.isTag) &&
             (after == starts.begin() || after[-1] != std::pair(marker.start, marker.token));
    });
  }
  // Undo the space that the tokenizer put first. The engine's own function also "tidies" the
  // spaces before punctuation, which would change the text.
  const Tokens probe = encode("a");
  const bool addsSpace = !probe.empty() && piece(probe[0]).starts_with(' ');
  if (addsSpace && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

Tokens Vocabulary::promptTokens(const Prompt& prompt, const TokenizationOptions& options,
                                size_t limit, const std::string& path, bool usesCache) const {
  Tokens tokens;
  bool isExact = true;
  if (const auto* text = std::get_if<std::string>(&prompt)) {
    isExact = text->size() <= kQuickToCount;
    tokens = tokenize(*text, options, {isExact ? SIZE_MAX : limit, usesCache});
  } else {
    tokens = std::get<Tokens>(prompt);
    check(tokens, path);
  }
  if (tokens.empty()) throw optionError(path, "is empty, so the model has nothing to continue");
  if (tokens.size() > limit) throw overflowError(path, tokens.size(), limit, isExact);
  return tokens;
}

}  // namespace llamarunner
