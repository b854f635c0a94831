#include "chat/generic_tools.h"

#include <utility>

#include "internals/common_library.h"

namespace llamarunner {
namespace {

// With a space after each comma and colon, as models saw JSON in training.
std::string spaced(const Json& value) {
  std::string text;
  bool inString = false;
  bool isEscaped = false;
  for (const char character : value.dump()) {
    text += character;
    if (!inString && (character == ',' || character == ':')) text += ' ';
    if (character == '"' && !isEscaped) inString = !inString;
    isEscaped = character == '\\' && !isEscaped;
  }
  return text;
}

// Small models are swayed by every word here, and copy any tag that is named. Check a change with
// `python -m benchmarks.answers --tuning`.
std::string instructions(const Json& tools, const std::string& ownExample) {
  // The example has one call: given a hint of more, the smallest models never stop calling.
  const std::string example = R"(<tool_call>[{"name": ")" + std::string(kExampleName) +
                              R"(", "arguments": {"argument_name": "value"}}]</tool_call>)";
  return "You are an expert in calling functions. You are given a question, and some functions "
         "that may or may not suit it.\nMake one or more function calls if they achieve the "
         "purpose of the question.\nIf none of the functions suits it, " +
         std::string(ownExample.empty() ? "point that out and refuse to call any"
                                        : "answer in plain text") +
         ".\n\nYou have access to these tools:\n<tools>" + spaced(tools) + "</tools>\n\n" +
         (ownExample.empty() ? "Your output" : "A call") +
         " MUST follow the format below, with NO other text, and each argument must have the right "
         "type." +
         (ownExample.empty() ? " If no call is needed, leave the list empty: '[]'.\n" + example
                             : "\n" + ownExample);
}

// With the results alone, a small model echoes them, or makes its call again.
constexpr const char* kBeforeResults = "The tool returned this:\n";
constexpr const char* kAfterResults =
    "\nIf that is all you need, answer my question from it in plain words.";

std::string& systemText(History& history) {
  if (history.empty() || (history[0].role != "system" && history[0].role != "developer"))
    history.emplace(history.begin())->role = "system";
  return history[0].content;
}

std::string callText(const Message::Call& call, const CallStyle& style) {
  const Json arguments = Json::parse(call.arguments);
  if (!style.isPython) return spaced(Json::object({{"name", call.name}, {"arguments", arguments}}));
  std::vector<std::string> keywords;
  for (const auto& [name, value] : arguments.items())
    keywords.push_back(name + "=" + spaced(value));
  return call.name + "(" + joined(keywords, ", ") + ")";
}

}  // namespace

CallStyle CallStyle::of(const std::string& source) {
  const auto has = [&](const char* text) { return source.find(text) != std::string::npos; };
  if (has("<|tool_call|>")) return {"<|tool_call|>", "", false, true};  // Granite 3
  if (has("List of tools: "))
    return {"<|tool_call_start|>", "<|tool_call_end|>", true, true};  // LFM2
  return {};
}

std::vector<std::string> CallStyle::openings() const {
  return isOwn ? std::vector{start, CallStyle().start} : std::vector{start};
}

void writeCallsAsText(History& history, const CallStyle& style, const MarkerShield& shield) {
  History plain;
  bool followsResult = false;
  for (auto at = history.begin(); at != history.end(); ++at) {
    Message& message = *at;
    const bool isResult = message.role == "tool" && !style.isOwn;
    if (isResult) {
      const bool isLast = at + 1 == history.end() || at[1].role != "tool";
      const bool isFollowedUp = at + 1 != history.end() && at[1].role == "user";
      message.role = "user";
      message.content = std::string(followsResult ? "" : kBeforeResults) + "<tool_response>\n" +
                        message.content + "\n</tool_response>" +
                        (isLast && !isFollowedUp ? kAfterResults : "");
    }
    std::vector<std::string> calls;
    for (const auto& call : std::exchange(message.calls, {}))
      calls.push_back(callText(call, style));
    if (!calls.empty())
      message.content +=
          shield.protect(style.start) + "[" + joined(calls, ", ") + "]" + shield.protect(style.end);
    // Many templates insist that the user and the assistant take turns.
    if (followsResult && message.role == "user") {
      plain.back().content += "\n" + message.content;
    } else {
      plain.push_back(std::move(message));
    }
    followsResult = isResult;
  }
  history = std::move(plain);
}

void describeTools(History& history, const Json& tools, const std::string& example) {
  std::string& system = systemText(history);
  system += (system.empty() ? "" : "\n\n") + instructions(tools, example);
}

void adviseOnCalls(History& history, const std::string& usualSystem, const std::string& opening) {
  std::string& system = systemText(history);
  if (system.empty() && !usualSystem.empty()) {
    system = usualSystem;
  } else {
    system += system.empty() ? "" : "\n\n";
    system +=
        "You are a helpful assistant with access to the following tools. When a tool can help "
        "with the user's request, respond with " +
        opening + " and a JSON list of calls.";
  }
  system += " If no tool does what is asked, respond with an empty list: " + opening + "[]";
}

}  // namespace llamarunner
