// A caller's messages and tools, in the form that templates take.
#pragma once

#include "chat/marker_shield.h"

namespace llamarunner {

// With `movesThoughts`, a `<think>` block that starts the assistant's words becomes its reasoning.
common_chat_msg shownMessage(const ChatMessage& message, const MarkerShield& shield,
                             bool movesThoughts);

common_json shownTool(const Function& function, const common_json& parameters);
// Adds what a schema may leave out but a template may count on, such as an array's `items`.
void spellOutDefaults(common_json& schema);

}  // namespace llamarunner
