// Keeps a *marker* (a special token's text) in a user's message from becoming that token.
//
// The engine's Jinja tracks which text came from the input, but `tojson`, `join` and prefill lose
// track. So markers go through the template as unguessable words, and are put back afterwards
// with the vocabulary's guard.
#pragma once

#include "base/json.h"
#include "templates/rendering.h"

namespace llamarunner {

class MarkerShield {
 public:
  MarkerShield(const Vocabulary& vocabulary, std::string templateSource);

  // Hides control tokens. Outside the assistant's own words it also hides the user-defined tokens
  // that the template gives a meaning, such as `<tool_call>`.
  std::string hide(const std::string& text, bool fromAssistant = false) const;
  // Hides them in every string and key.
  Json hide(const Json& value) const;
  // The opposite, for markup that we put into a message ourselves: its markers stay tokens.
  std::string protect(const std::string& text) const;
  std::string reveal(const Rendering& rendering) const;

 private:
  const Vocabulary& vocabulary_;
  std::string templateSource_;
  std::string prefix_;
};

}  // namespace llamarunner
