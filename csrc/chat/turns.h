#pragma once

#include <set>

#include "templates/rendering.h"

namespace llamarunner {

// Where conversations branch in a prompt: at the first user message, which follows the system
// prompt and the tools; before and after the last user message; and where the reply's turn starts.
// `markers` are the texts that start each role's messages, if the template's format knows them.
std::set<size_t> turnStarts(const Tokens& prompt, const Vocabulary& vocabulary,
                            const std::vector<TurnMarker>& markers);

}  // namespace llamarunner
