// Decides which tokens a stream may take next. It holds the stream's grammar, takes back false
// starts (chat/false_starts.h), and writes the tags that the model must not leave out.
#pragma once

#include "chat/formatter.h"
#include "grammar/grammar_compiler.h"
#include "jobs/held_tokens.h"
#include "jobs/stream_output.h"
#include "kernels/wanted_rows.h"

namespace llamarunner {

// What the stream has to do before it goes on.
struct Correction {
  // Drop this many of the newest tokens. Even at 0, the current logits are not to be sampled.
  std::optional<size_t> takeBack;
  Tokens show;            // held tokens that turned out to be text
  bool declines = false;  // the model wants no tool, so ask it again without them
};

class Steering {
 public:
  // Takes the grammars and false starts out of `chat`.
  Steering(const Vocabulary& vocabulary, const GrammarCompiler& grammars,
           const ChatOptions& options, PreparedChat& chat, bool mayDecline);

  Grammar* grammar() { return grammar_ ? &*grammar_ : nullptr; }
  size_t length() const { return length_; }  // in tokens, held ones included
  const std::vector<std::string>& callOpenings() const { return held_.starts().callOpenings; }
  // In a call, in an answer under a schema, or about to choose between a call and prose.
  bool isInStructure(const StreamOutput& output) const;
  // Adds the tokens allowed next and after each guess. False if they cannot be listed.
  bool listNext(const StreamOutput& output, std::span<const Token> guesses, Tokens& tokens) const;
  // Where they cannot, this says which tokens may count among the likeliest. False if that is
  // unsure.
  bool addFilters(const StreamOutput& output, std::span<const Token> guesses,
                  WantedRows& wanted) const;

  // These three come in order for each token. `isLast` says that the reply has no room for more.
  Correction followWish(Logits logits, const StreamOutput& output, bool isLast);
  // The token that we write in the model's stead, if there is one.
  std::optional<Token> forcedToken();
  Correction mend(Token token, const StreamOutput& output, bool isLast);

  // The tokens that have led to a false start at this position.
  std::span<const Token> banned() const;
  // Gives the tokens that may now be shown. The first `healed` bytes are the prompt's.
  Tokens accept(Token token, const StreamOutput& output, size_t healed);
  void noteShown(Token token);
  Tokens releaseAll();

 private:
  bool mayHold(const StreamOutput& output) const;
  bool isWatching(const StreamOutput& output) const;
  Tokens unhold();
  size_t takeBack();
  void force(const std::string& tag);

  const Vocabulary& vocabulary_;
  const ChatOptions& options_;
  const bool hasTools_;
  std::optional<Grammar> grammar_;
  std::optional<Grammar> answerGrammar_;  // while the reply may still be calls or an answer
  HeldTokens held_;
  size_t length_ = 0;
  Tokens banned_;
  size_t bannedAt_ = 0;
  bool mayDecline_;  // until the reply has any text
  bool hasForcedCall_ = false;
  std::deque<Token> forced_;
  ReasoningTracker reasoning_;
  std::optional<size_t> reasoningLeft_;  // in tokens
};

}  // namespace llamarunner
