// Tools for a template that has no way to describe them, or to show their calls.
//
// They go into plain messages. Unless the template shows what its model was trained on, that is in
// SmolLM2's format: a JSON list of calls inside `<tool_call>`. Each result then goes back in a
// user's turn, inside `<tool_response>`.
#pragma once

#include "chat/history.h"
#include "chat/marker_shield.h"

namespace llamarunner {

inline constexpr const char* kGenericToolTags =
    "<tools></tools><tool_call></tool_call><tool_response></tool_response>";
inline constexpr const char* kExampleName = "function_name";

struct CallStyle {
  // From the template's source.
  static CallStyle of(const std::string& source);
  // Granite 3.1 writes the generic tag, although its template has a token for that.
  std::vector<std::string> openings() const;

  std::string start = "<tool_call>";
  std::string end = "</tool_call>";
  bool isPython = false;
  bool isOwn = false;  // the model's, and its template has a role for results
};

void writeCallsAsText(History& history, const CallStyle& style, const MarkerShield& shield);
// Lists the tools in the system message. `example` is a call, or empty for the generic format.
void describeTools(History& history, const Json& tools, const std::string& example);
// For a template that shows the tools, but says how to call them only in `usualSystem`, the system
// message that it writes when there is none (Granite 3).
void adviseOnCalls(History& history, const std::string& usualSystem, const std::string& opening);

}  // namespace llamarunner
