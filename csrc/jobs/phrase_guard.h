// Keeps banned phrases out of a stream's text.
//
// Tokens are held back while their text could be the start of a phrase. If the phrase is then
// completed, the stream goes back to the token in which it began, which is banned at that position.
// A position counts generated tokens.
#pragma once

#include <deque>
#include <map>

#include "jobs/steering.h"

namespace llamarunner {

class PhraseGuard {
 public:
  explicit PhraseGuard(const std::vector<std::string>& phrases);

  bool isOn() const { return !phrases_.empty(); }
  // The tokens that have led to a phrase from the next position.
  std::span<const Token> banned() const;
  // If this text would complete a phrase, the position at which to choose again.
  std::optional<size_t> faultOf(std::string_view text) const;
  // The last token's position, if the stream can go back there.
  std::optional<size_t> previous() const;

  // Before `steering` accepts the token. `isFree` says that a grammar leaves it a wide choice.
  void add(Token token, std::string_view text, const Steering& steering, bool isFree);
  // Takes the tokens that the steering has released, and gives those that may be shown.
  Tokens pass(const Tokens& released);
  Tokens passAll(const Tokens& released);
  // Bans the token at this position, and gives the steering as it was before that token.
  std::unique_ptr<Steering> goBackTo(size_t position);
  // The steering has taken back the tokens from this position on.
  void dropFrom(size_t position);

 private:
  struct Unshown {
    Token token;
    std::string text;
    size_t releasedBefore;  // how many tokens the steering had released
    bool isFree;
    std::unique_ptr<Steering> steeringBefore;  // only if a phrase may begin or go on here
  };

  size_t next() const { return shown_ + unshown_.size(); }
  std::string textWith(std::string_view more) const;
  size_t phraseStart(std::string_view text) const;
  size_t suspectStart(std::string_view text) const;
  size_t indexAt(size_t offset) const;
  bool canReturnTo(const Unshown& token) const;
  Tokens show(size_t count);

  std::vector<std::string> phrases_;  // in lower case and sorted; none starts with another
  size_t longest_ = 0;
  std::string shownEnd_;  // the end of the shown text, if a phrase starts like that
  std::deque<Unshown> unshown_;
  size_t shown_ = 0;
  size_t released_ = 0;
  std::map<size_t, Tokens> banned_;
};

}  // namespace llamarunner
