#pragma once

#include <optional>

#include "base/types.h"

namespace llamarunner {

// Turns generated tokens into text. It holds tokens back while they end inside a character or
// could be the start of a stop string, so a chunk's text and tokens always belong together.
class OutputText {
 public:
  struct Released {
    Tokens tokens;
    std::string text;
  };

  explicit OutputText(std::vector<std::string> stops, size_t minIndent = 0)
      : stops_(std::move(stops)), minIndent_(minIndent) {}

  // Returns the stop string that this token completes, if any. It and what follows are dropped.
  // A line that is indented too little ends the text too, and then the string is empty.
  std::optional<std::string> push(Token token, std::string_view piece);
  // The same, for more text of the last token.
  std::optional<std::string> extend(std::string_view piece);
  // Releases the tokens that need not be held back, if there are at least `fewest`.
  Released release(size_t fewest);
  // Everything. An unfinished character becomes U+FFFD.
  Released flush();

 private:
  Released take(size_t count);
  size_t safeLength() const;
  size_t findDedent(size_t from);

  std::vector<std::string> stops_;
  size_t minIndent_;
  std::optional<size_t> indent_;  // of the current line, while still in its leading blanks
  std::string text_;
  Tokens tokens_;
  std::vector<size_t> ends_;  // of each token in the text
};

}  // namespace llamarunner
