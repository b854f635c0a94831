#include "jobs/steering.h"

namespace llamarunner {
namespace {

// One token for each byte, because tokenizing the text might add a leading space.
std::deque<Token> byteByByte(const Vocabulary& vocabulary, std::string_view text) {
  std::deque<Token> tokens;
  const auto pieceOf = [&](Token token) { return std::string_view(vocabulary.piece(token)); };
  const auto& sorted = vocabulary.sortedByPiece();
  for (size_t at = 0; at < text.size(); ++at) {
    const auto found = std::ranges::lower_bound(sorted, text.substr(at, 1), {}, pieceOf);
    if (found != sorted.end() && pieceOf(*found) == text.substr(at, 1)) tokens.push_back(*found);
  }
  return tokens;
}

}  // namespace

Steering::Steering(const Vocabulary& vocabulary, const GrammarCompiler& grammars,
                   const ChatOptions& options, PreparedChat& chat, bool mayDecline)
    : vocabulary_(vocabulary),
      options_(options),
      hasTools_(chat.format && !chat.format->toolNames.empty()),
      grammar_(chat.grammar ? grammars.compile(std::move(*chat.grammar))
                            : grammars.requestedBy(options)),
      held_(vocabulary, std::move(chat.falseStarts)),
      mayDecline_(mayDecline) {
  if (chat.answerGrammar) answerGrammar_.emplace(grammars.compile(std::move(*chat.answerGrammar)));
  if (!chat.format) return;
  reasoningLeft_ = chat.reasoningBudget;
  reasoning_ = chat.format->reasoning;
  reasoning_.follow(chat.format->prefill);
}

bool Steering::isInStructure(const StreamOutput& output) const {
  if (reasoning_.isReasoning()) return false;
  return options_.jsonSchema || (hasTools_ && (output.hasToolCalls() || !output.hasContent()));
}

bool Steering::listNext(const StreamOutput& output, std::span<const Token> guesses,
                        Tokens& tokens) const {
  // In numbers, and while tokens may be held, we act on a token that the grammar forbids. So we
  // need its logit too.
  const auto list = [&](const Grammar& grammar) {
    return !(options_.greedyStructure && grammar.isInNumber()) && grammar.listNext(tokens);
  };
  if (answerGrammar_ || mayHold(output) || !grammar_ || !list(*grammar_)) return false;
  Grammar ahead = *grammar_;
  for (const Token guess : guesses) {
    if (!ahead.allows(guess)) break;
    ahead.accept(guess);
    if (!list(ahead)) return false;
  }
  return true;
}

bool Steering::addFilters(const StreamOutput& output, std::span<const Token> guesses,
                          WantedRows& wanted) const {
  if (!banned().empty()) return false;
  if (!grammar_) return true;
  Grammar ahead = *grammar_;
  for (size_t at = 0;; ahead.accept(guesses[at++])) {
    if (ahead.isActive()) {
      // The model's wish may replace the grammar.
      if (answerGrammar_ || mayHold(output) || !ahead.listEndings(wanted.listed)) return false;
      wanted.filters.emplace_back([ahead](Token each) {
        try {
          return ahead.allows(each);
        } catch (const Error&) {
          return false;  // its own job will find out
        }
      });
    }
    if (at == guesses.size() || !ahead.allows(guesses[at])) return true;
  }
}

bool Steering::mayHold(const StreamOutput& output) const {
  return !held_.isEmpty() || held_.starts().endsLoops ||
         (!held_.starts().all.empty() && !output.hasToolCalls());
}

bool Steering::isWatching(const StreamOutput& output) const {
  return !held_.isEmpty() || (mayHold(output) && !reasoning_.isReasoning());
}

// Acts on the token that the model wants most, where the grammar would force another on it.
Correction Steering::followWish(Logits logits, const StreamOutput& output, bool isLast) {
  if (!grammar_ || !grammar_->isActive() || (!answerGrammar_ && held_.isEmpty())) return {};
  const auto wish = static_cast<Token>(std::ranges::max_element(logits) - logits.begin());
  if (grammar_->allows(wish) || !forced_.empty()) return {};
  if (Correction mended = mend(wish, output, isLast); mended.takeBack) return mended;
  if (!options_.jsonSchema && !output.hasToolCalls() && !held_.isEmpty() &&
      held_.mentionsOpening(wish))
    return {.show = unhold()};
  if (!answerGrammar_ || held_.opensCall(wish)) return {};
  // A model that has its results wants to answer, usually in prose. Left to choose between a call
  // and JSON, it would take the format that it knows, and call for ever.
  Grammar answer = std::move(*answerGrammar_);
  answerGrammar_.reset();
  const Correction correction = held_.isEmpty() ? Correction() : Correction{takeBack()};
  grammar_.emplace(std::move(answer));
  return correction;
}

// If the token completes a false start, it is dropped with those that led to it.
Correction Steering::mend(Token token, const StreamOutput& output, bool isLast) {
  using Remedy = FalseStart::Remedy;
  const FalseStart* start = isWatching(output) ? held_.completedBy(token, isLast) : nullptr;
  if (!start || (start->isDoubtful && !mayDecline_)) return {};
  const Token first = held_.first().value_or(token);
  Correction correction{takeBack()};
  if (start->remedy == Remedy::Answer && mayDecline_) {
    correction.declines = true;
  } else if (start->remedy == Remedy::Call && !std::exchange(hasForcedCall_, true)) {
    force(callOpenings().at(0));
  } else if (start->remedy == Remedy::EndList) {
    // The comma's token may also have ended the call before.
    const std::string& piece = vocabulary_.piece(first);
    forced_ = byteByByte(vocabulary_, piece.substr(0, piece.rfind(',')) + "]");
    held_.stopWatching();
  } else {
    if (std::exchange(bannedAt_, length_) != length_) banned_.clear();
    banned_.push_back(first);
  }
  return correction;
}

// Gives up the held tokens, and returns the grammar to where it was before them.
Tokens Steering::unhold() {
  if (auto before = held_.grammarBefore()) grammar_.emplace(std::move(*before));
  return releaseAll();
}

size_t Steering::takeBack() {
  const size_t count = unhold().size();
  length_ -= count;
  return count;
}

Tokens Steering::releaseAll() { return held_.takeAll(); }

std::span<const Token> Steering::banned() const {
  return std::span(banned_).first(bannedAt_ == length_ ? banned_.size() : 0);
}

void Steering::force(const std::string& tag) {
  const Tokens tokens = vocabulary_.tokenize(tag, {.addBosAndEos = false});
  forced_.assign(tokens.begin(), tokens.end());
}

std::optional<Token> Steering::forcedToken() {
  const bool isOverBudget = reasoningLeft_ == 0 && reasoning_.isReasoning();
  if (forced_.empty() && isOverBudget && !reasoning_.isInCharacter()) force(reasoning_.ends()[0]);
  if (forced_.empty()) return std::nullopt;
  const Token token = forced_.front();
  forced_.pop_front();
  return !grammar_ || grammar_->allows(token) ? std::optional(token) : std::nullopt;
}

Tokens Steering::accept(Token token, const StreamOutput& output, size_t healed) {
  ++length_;
  if (reasoning_.isReasoning()) held_.restart();
  Tokens cleared = isWatching(output) ? held_.add(token, grammar_) : Tokens{token};
  if (grammar_ && healed > 0) {
    grammar_->acceptRest(token, std::string_view(vocabulary_.piece(token)).substr(healed));
  } else if (grammar_) {
    grammar_->accept(token);
  }
  return cleared;
}

void Steering::noteShown(Token token) {
  const std::string& piece = vocabulary_.piece(token);
  mayDecline_ = mayDecline_ && withoutBlanks(piece).empty();
  if (answerGrammar_ && !answerGrammar_->allows(token)) answerGrammar_.reset();
  if (answerGrammar_) answerGrammar_->accept(token);
  if (reasoning_.isReasoning() && reasoningLeft_ && *reasoningLeft_ > 0) --*reasoningLeft_;
  reasoning_.follow(piece);
}

}  // namespace llamarunner
