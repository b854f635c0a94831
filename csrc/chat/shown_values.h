// A caller's messages and tools, in the form that templates take.
#pragma once

#include "chat/marker_shield.h"

namespace llamarunner {

inline constexpr std::string_view kThoughtsStart = "<think>";

// An assistant's message whose content starts with a `<think>` block, with that as its reasoning.
struct MovedThoughts {
  ChatMessage message;
  bool isClosed;
};
std::optional<MovedThoughts> moveThoughts(const ChatMessage& message);

Message shownMessage(const ChatMessage& message, const MarkerShield& shield);

Json shownTool(const Function& function, const Json& parameters);
// Adds what a schema may leave out but a template may count on, such as an array's `items`.
void spellOutDefaults(Json& schema);

}  // namespace llamarunner
