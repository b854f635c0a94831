// A chat template is a program that comes with a downloaded model, and llama.cpp's Jinja runs it
// with no bound on time or memory, and no way to stop it. This adds all three, through hooks.h.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace llamarunner {

struct TemplateSize {
  size_t items = 0;  // messages and tool calls
  size_t bytes = 0;
};

// Runs `work`, in which this thread may apply templates to an input of this size. Throws an
// OptionError if they go past the limits, and `Cancelled` soon after the call is cancelled.
void withTemplateLimits(TemplateSize input, const std::function<void()>& work);

// Throws std::exception for a syntax error, whose cause the engine's own parsing would lose, and
// for a syntax tree that could be deep enough to overflow the stack.
void checkSyntax(const std::string& source);

}  // namespace llamarunner
