#include "grammar/grammar.h"

#include <bit>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"

namespace llamarunner {
namespace {

constexpr size_t kAscii = GrammarAutomaton::kAscii;
constexpr GrammarAutomaton::State kDead = GrammarAutomaton::kDead;

// The first and last character whose UTF-8 starts with these bytes, of which the first is a lead.
std::pair<uint32_t, uint32_t> charactersStartingWith(std::string_view bytes) {
  static constexpr std::array<uint32_t, 5> kFirstOfLength{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(bytes[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  uint32_t code = lead & (0x7FU >> length);
  for (const char byte : bytes.substr(1))
    code = (code << 6U) | (static_cast<uint8_t>(byte) & 0x3FU);
  const size_t missingBits = 6 * (length - bytes.size());
  constexpr uint8_t kSurrogateLead = 0xED;
  const uint32_t highest = lead == kSurrogateLead ? 0xD7FF : 0x10FFFF;
  return {std::max(code << missingBits, kFirstOfLength[length]),
          std::min(((code + 1) << missingBits) - 1, highest)};
}

// Longer pieces skip the automaton, where each key may also be an unknown one and stacks multiply.
constexpr size_t kLongestQuickPiece = 32;

bool isDigit(char character) { return character >= '0' && character <= '9'; }

char onlyOne(const std::bitset<kAscii>& characters) {
  char only = 0;
  while (!characters[only]) ++only;
  return only;
}

}  // namespace

Grammar::Grammar(const Vocabulary& vocabulary, std::shared_ptr<const GrammarRules> rules,
                 GrammarSpec spec)
    : vocabulary_(vocabulary),
      spec_(std::make_shared<const GrammarSpec>(std::move(spec))),
      rules_(std::move(rules)),
      automaton_(std::make_shared<GrammarAutomaton>(rules_, spec_->path)),
      position_{automaton_->start()},
      isActive_(spec_->triggerWords.empty() && spec_->triggerPatterns.empty() &&
                spec_->triggerTokens.empty()),
      reasoning_(spec_->reasoning) {
  if (!rules_->scopes.empty()) position_.readings = {automaton_->table(), rules_->root, false};
  if (position_.state == kDead) throw optionError(spec_->path, "matches no text");
  vocabulary.sortedByPiece();  // now, rather than on the engine's thread
  for (const std::string& pattern : spec_->triggerPatterns) {
    triggerPatterns_.emplace_back(pattern);
  }
  if (isActive_) {
    acceptPrefill();
  } else {
    reasoning_.follow(spec_->prefill);
  }
}

void Grammar::acceptPrefill() {
  TokenizationOptions bare;
  bare.addBosAndEos = false;
  std::string_view rest = spec_->prefill;
  for (const Token token : vocabulary_.tokenize(rest, bare)) {
    std::string_view piece = vocabulary_.piece(token);
    // Some tokenizers put a space at the start, and after each marker.
    if (piece.starts_with(' ') && !rest.starts_with(piece)) piece.remove_prefix(1);
    if (rest.starts_with(piece)) rest.remove_prefix(piece.size());
    renew();
    if (!piece.empty()) advance(token, piece);
  }
  if (position_.state == kDead) {
    throw optionError(spec_->path, "cannot follow the start that the reply was given");
  }
}

Grammar::Position Grammar::afterText(std::string_view text, bool isExact) const {
  std::string joined;
  if (!position_.unfinished.empty()) text = joined.append(position_.unfinished).append(text);
  Position next{position_.state, "", isExact ? position_.readings : Readings()};
  std::pair<uint32_t, uint32_t> codes;
  while (!text.empty() && (isExact ? !next.readings.isEmpty() : next.state != kDead)) {
    const auto [kind, length] = scanCharacter(text);
    if (kind == Utf8Character::State::Broken) return {};
    codes.first = static_cast<uint8_t>(text[0]);
    if (codes.first >= kAscii) codes = charactersStartingWith(text.substr(0, length));
    if (kind == Utf8Character::State::Unfinished) {
      next.unfinished = text;
    } else if (isExact) {
      automaton_->table().renew();
      next.readings = next.readings.after(automaton_->table(), codes.first);
    } else {
      next.state = automaton_->afterCharacter(next.state, codes.first);
    }
    text.remove_prefix(length);
  }
  if (isExact) next.state = automaton_->stateOfReady(next.readings.stacks());
  const bool canGoOn = next.unfinished.empty() ||
                       automaton_->takesCharacterIn(next.state, codes.first, codes.second);
  return canGoOn ? next : Position();
}

Grammar::Position Grammar::after(Token token, std::string_view piece, bool isExact) const {
  const GrammarAutomaton::Outlook outlook = automaton_->outlook(position_.state);
  // In a string, a tag such as `<think>` is text like any other.
  const bool mayBeText =
      !automaton_->isNamed(token) || (outlook.isInText && !vocabulary_.isControl(token));
  Position next = mayBeText ? afterText(piece, isExact) : Position{};
  if (outlook.takesNamedToken && position_.unfinished.empty() && next.unfinished.empty()) {
    next.state = automaton_->afterNamedToken(position_.state, token, next.state);
    if (isExact) next.readings.addAfterName(automaton_->table(), position_.readings, token);
  }
  return next;
}

void Grammar::advance(Token token, std::string_view piece) {
  const bool isExact = !rules_->scopes.empty();
  position_ = after(token, piece, isExact);
  if (isExact) position_.state = automaton_->stateOfReady(position_.readings.stacks());
  if (!piece.empty()) lastByte_ = piece.back();
}

bool Grammar::fits(Token token, std::string_view piece) const {
  if (rules_->scopes.empty()) return after(token, piece, false).state != kDead;
  if (piece.size() <= kLongestQuickPiece && after(token, piece, false).state == kDead) return false;
  // Following the readings is slow, and most tokens only add letters to a string that is new.
  if (isOpenText(automaton_->outlook(position_.state)) && piece.size() <= kLongestQuickPiece &&
      position_.unfinished.empty() &&
      piece.find_first_of("\"',:=<>]}\\\n") == std::string_view::npos &&
      !position_.readings.couldRepeatWith(piece)) {
    return true;
  }
  const Position next = after(token, piece, true);
  const Readings::Range any{0, kLastCharacter};
  return next.readings.hasWayOn(
      *automaton_, next.unfinished.empty() ? any : charactersStartingWith(next.unfinished));
}

// Resets the work limit, and compacts a crowded automaton unless a copy still uses its states.
void Grammar::renew() {
  automaton_->table().renew();
  if (!automaton_->isCrowded() || automaton_.use_count() > 1) return;
  Stacks stacks =
      rules_->scopes.empty() ? automaton_->stacksOf(position_.state) : position_.readings.stacks();
  automaton_->keepOnly(stacks);
  masks_->clear();
  position_.readings.renumber(stacks);
  position_.state = automaton_->stateOfReady(std::move(stacks));
}

bool Grammar::isFinished() const {
  const GrammarAutomaton::Outlook& next = automaton_->outlook(position_.state);
  return isActive_ && next.canEnd && next.ascii.none() && !next.takesWideCharacter &&
         !next.takesNamedToken;
}

bool Grammar::allows(Token token) const {
  if (!isActive_) return true;
  if (vocabulary_.endsGeneration(token)) {
    return automaton_->outlook(position_.state).canEnd && position_.unfinished.empty();
  }
  const std::string& piece = vocabulary_.piece(token);
  if (piece.empty() || !fits(token, piece)) return false;
  // `<|im_start|>` must not pass as text inside a string.
  return !vocabulary_.isControl(token) || spec_->controlTokens.contains(token) ||
         automaton_->isNamed(token);
}

bool Grammar::allowsRest(Token token, std::string_view rest) const {
  return !isActive_ || rest.empty() || fits(token, rest);
}

TokenSet Grammar::allowedTokens() const {
  TokenSet allowed(vocabulary_.size());
  const auto check = [&](std::span<const Token> tokens) {
    for (const Token token : tokens) allows(token) ? allowed.insert(token) : allowed.erase(token);
  };
  // No token of the trie can finish a character.
  if (!position_.unfinished.empty()) return check(vocabulary_.trie().irregular), allowed;
  const TokenMask& mask = masks_->in(position_.state, *automaton_, vocabulary_);
  allowed = mask.taken;
  check(mask.undecided);
  if (rules_->scopes.empty() || !position_.readings.couldRepeatWith("")) return allowed;
  for (int byte = 0; byte <= UINT8_MAX; ++byte) {
    const auto first = static_cast<char>(byte);
    if (position_.readings.couldRepeatWith({&first, 1})) check(startingWith(first));
  }
  return allowed;
}

std::span<const Token> Grammar::startingWith(char byte) const {
  const auto firstOf = [this](Token token) {
    return static_cast<uint8_t>(vocabulary_.piece(token)[0]);
  };
  // Clang 14 cannot compile `equal_range`.
  const Tokens& sorted = vocabulary_.sortedByPiece();
  return {std::ranges::lower_bound(sorted, static_cast<uint8_t>(byte), {}, firstOf),
          std::ranges::upper_bound(sorted, static_cast<uint8_t>(byte), {}, firstOf)};
}

TokenFilter Grammar::quickFilter() const {
  if (!isActive_ || !position_.unfinished.empty()) return nullptr;
  const GrammarAutomaton::Outlook next = automaton_->outlook(position_.state);
  if (next.takesNamedToken || next.ascii.count() > kAscii / 2) return nullptr;
  return [this, next](Token token) {
    const auto first = static_cast<unsigned char>(vocabulary_.piece(token)[0]);
    if (first < kAscii ? next.ascii[first] : next.takesWideCharacter) return true;
    return next.canEnd && vocabulary_.endsGeneration(token);
  };
}

// `sorted` are the tokens that share their first `depth` bytes, which lead to `state`.
bool Grammar::listFrom(GrammarAutomaton::State state, std::span<const Token> sorted, size_t depth,
                       Tokens& tokens) const {
  constexpr size_t kMostListed = 512;
  // A group this small is listed whole, without checking further bytes.
  constexpr size_t kFew = 2;
  const GrammarAutomaton::Outlook next = automaton_->outlook(state);
  const auto byteOf = [&](Token token) {
    const std::string& piece = vocabulary_.piece(token);
    return depth < piece.size() ? static_cast<uint8_t>(piece[depth]) : -1;
  };
  while (!sorted.empty()) {
    const int byte = byteOf(sorted[0]);
    const std::span<const Token> same(sorted.begin(),
                                      std::ranges::upper_bound(sorted, byte, {}, byteOf));
    sorted = sorted.subspan(same.size());
    const bool isAscii = byte >= 0 && std::cmp_less(byte, kAscii);
    if (byte < 0 ? depth == 0 : !(isAscii ? next.ascii[byte] : next.takesWideCharacter)) continue;
    if (isAscii && same.size() > kFew && depth < kLongestQuickPiece) {
      if (!listFrom(automaton_->afterCharacter(state, byte), same, depth + 1, tokens)) return false;
    } else {
      tokens.insert(tokens.end(), same.begin(), same.end());
    }
    if (tokens.size() > kMostListed) return false;
  }
  return true;
}

bool Grammar::listNext(Tokens& tokens) const {
  if (!quickFilter()) return false;
  if (automaton_->outlook(position_.state).canEnd)
    tokens.insert(tokens.end(), vocabulary_.generationEnds().begin(),
                  vocabulary_.generationEnds().end());
  return listFrom(position_.state, vocabulary_.sortedByPiece(), 0, tokens);
}

bool Grammar::isInNumber() const {
  const GrammarAutomaton::Outlook& next = automaton_->outlook(position_.state);
  return isActive_ && isDigit(lastByte_) && !next.isInText && next.ascii['0'];
}

bool Grammar::listEndings(Tokens& tokens) const {
  if (automaton_->outlook(position_.state).isInText) {
    const auto quotes = startingWith('"');
    tokens.insert(tokens.end(), quotes.begin(), quotes.end());
  }
  return !isInNumber();
}

TokenFilter Grammar::endingFilter(Token wish) const {
  const auto firstOf = [this](Token token) { return vocabulary_.piece(token)[0]; };
  if (isInNumber() && !isDigit(firstOf(wish)))
    return [firstOf](Token token) { return !isDigit(firstOf(token)); };
  if (isOpenText(automaton_->outlook(position_.state)) && firstOf(wish) == '"')
    return [firstOf](Token token) { return firstOf(token) == '"'; };
  return nullptr;
}

std::string Grammar::forcedText(size_t limit) const {
  std::string text;
  if (!isActive_ || !position_.unfinished.empty()) return text;
  for (GrammarAutomaton::State state = position_.state; text.size() < limit;) {
    const GrammarAutomaton::Outlook& next = automaton_->outlook(state);
    if (next.canEnd || next.takesWideCharacter || next.takesNamedToken || next.ascii.count() != 1)
      break;
    text += onlyOne(next.ascii);
    state = automaton_->afterCharacter(state, text.back());
  }
  return text;
}

std::string Grammar::likelyText(size_t limit) const {
  std::string text;
  if (!isActive_ || !position_.unfinished.empty() || rules_->containers.empty()) return text;
  for (GrammarAutomaton::State state = position_.state; text.size() < limit;) {
    Stacks usual = automaton_->stacksOf(state);
    std::erase_if(usual, [&](Stack stack) { return !automaton_->table().keepsOrder(stack); });
    if (!usual.empty()) state = automaton_->stateOfReady(std::move(usual));
    GrammarAutomaton::Outlook next = automaton_->outlook(state);
    if (next.canEnd || next.takesWideCharacter || next.takesNamedToken) break;
    const char last = text.empty() ? lastByte_ : text.back();
    if (next.ascii[' '] && (last == ',' || last == ':')) next.ascii = 1ULL << ' ';
    for (const char other : std::string_view("\\\r\t\n ")) {
      if (next.ascii.count() > 1) next.ascii.reset(other);
    }
    if (next.ascii.count() != 1) break;
    text += onlyOne(next.ascii);
    state = automaton_->afterCharacter(state, text.back());
  }
  return text;
}

void Grammar::accept(Token token) {
  renew();
  if (isActive_) return advance(token, vocabulary_.piece(token));
  // A tool's name in the reasoning must not start a call.
  const bool wasReasoning = reasoning_.isReasoning();
  reasoning_.follow(vocabulary_.piece(token));
  if (!wasReasoning) awaitTrigger(token);
}

void Grammar::acceptRest(Token token, std::string_view rest) {
  if (!isActive_) return accept(token);
  renew();
  if (!rest.empty()) advance(token, rest);
}

// Where in the awaited text, which ends with this token, a trigger starts.
size_t Grammar::findTrigger(Token token) const {
  const size_t pieceStart = awaitedText_.size() - vocabulary_.piece(token).size();
  const Tokens& tokens = spec_->triggerTokens;
  if (std::find(tokens.begin(), tokens.end(), token) != tokens.end()) return pieceStart;
  size_t start = std::string::npos;
  for (const std::string& word : spec_->triggerWords) {
    start =
        std::min(start, awaitedText_.find(word, pieceStart - std::min(pieceStart, word.size())));
  }
  for (const auto& pattern : triggerPatterns_) start = std::min(start, pattern.find(awaitedText_));
  return start;
}

void Grammar::awaitTrigger(Token token) {
  awaitedTokens_.push_back(token);
  awaitedText_ += vocabulary_.piece(token);
  size_t skipped = findTrigger(token);
  if (skipped == std::string::npos) return;

  const Position start = position_;
  for (const Token each : std::exchange(awaitedTokens_, {})) {
    const std::string_view piece = vocabulary_.piece(each);
    if (skipped < piece.size()) advance(each, piece.substr(skipped));
    skipped -= std::min(skipped, piece.size());
  }
  awaitedText_.clear();
  // The token that completes a trigger may run on into text that is no call.
  isActive_ = position_.state != kDead;
  if (!isActive_) position_ = start;
}

}  // namespace llamarunner
