#include "chat/generic_tools.h"

#include <utility>

namespace llamarunner {
namespace {

// With a space after each comma and colon, as models saw JSON in training.
std::string spaced(const common_json& value) {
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

constexpr const char* kExample =
    R"(<tool_call>[{"name": "function_name", "arguments": {"argument_name": "value"}}])"
    "</tool_call>";

std::string instructions(const common_json& tools, const std::string& example) {
  return "You can call functions to answer the user. These tools are available:\n<tools>" +
         spaced(tools) +
         "</tools>\n\nTo call one or more of them, reply in exactly this format, with arguments "
         "of the right types and no other text:\n" +
         (example.empty() ? kExample : example) + "\n\n" +
         (example.empty() ? "Results come back inside <tool_response> tags. Once you have them"
                          : "Once you have the results") +
         ", or if no tool is needed, answer in plain text.";
}

std::string callText(const common_chat_tool_call& call, const CallStyle& style) {
  const common_json arguments = common_json::parse(call.arguments);
  if (!style.isPython)
    return spaced(common_json::object({{"name", call.name}, {"arguments", arguments}}));
  std::vector<std::string> keywords;
  for (const auto& [name, value] : arguments.items())
    keywords.push_back(name + "=" + spaced(value));
  return call.name + "(" + string_join(keywords, ", ") + ")";
}

}  // namespace

CallStyle CallStyle::of(const std::string& source) {
  const auto has = [&](const char* text) { return source.find(text) != std::string::npos; };
  if (has("<|tool_call|>")) return {"<|tool_call|>", "", false, true};  // Granite 3
  if (has("List of tools: "))
    return {"<|tool_call_start|>", "<|tool_call_end|>", true, true};  // LFM2
  return {};
}

void writeCallsAsText(History& history, const CallStyle& style, const MarkerShield& shield) {
  History plain;
  bool followsResult = false;
  for (common_chat_msg& message : history) {
    const bool isResult = message.role == "tool" && !style.isOwn;
    if (isResult) {
      message.role = "user";
      message.content = "<tool_response>\n" + message.content + "\n</tool_response>";
    }
    std::vector<std::string> calls;
    for (const auto& call : std::exchange(message.tool_calls, {}))
      calls.push_back(callText(call, style));
    if (!calls.empty())
      message.content += shield.protect(style.start) + "[" + string_join(calls, ", ") + "]" +
                         shield.protect(style.end);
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

void describeTools(History& history, const common_json& tools, const std::string& example) {
  if (history.empty() || (history[0].role != "system" && history[0].role != "developer")) {
    history.emplace(history.begin())->role = "system";
  }
  history[0].content += (history[0].content.empty() ? "" : "\n\n") + instructions(tools, example);
}

void expectGenericCalls(const common_chat_templates_inputs& inputs, const CallStyle& style,
                        common_chat_params& format) {
  const bool isRequired = inputs.tool_choice == COMMON_CHAT_TOOL_CHOICE_REQUIRED;
  // Granite 3.1 writes the generic tag, although its template has a token for that.
  std::vector<std::string> starts{style.start};
  if (style.isOwn) starts.push_back(CallStyle().start);
  format.format = COMMON_CHAT_FORMAT_PEG_NATIVE;
  format.parser = build_chat_peg_parser([&](common_chat_peg_builder& p) {
    common_peg_parser start = p.prefix(format.generation_prompt, format.thinking_start_tag);
    if (inputs.continue_final_message == COMMON_CHAT_CONTINUATION_NONE) start += p.space();
    if (!format.thinking_start_tag.empty() && !format.thinking_end_tags.empty()) {
      const std::string& end = format.thinking_end_tags[0];
      start += p.optional(p.space() + p.literal(format.thinking_start_tag) + p.space() +
                          p.reasoning(p.until(end)) + p.literal(end) + p.space());
    }
    const common_peg_parser list = p.standard_json_tools(
        "", "", common_chat_tools_to_json_oaicompat(inputs.tools), inputs.parallel_tool_calls,
        /*force_tool_calls=*/true, "name", "arguments", /*array_wrapped=*/true,
        /*function_is_key=*/false, "", "", {"name", "arguments"});
    common_peg_parser opening = p.choice();
    for (const std::string& each : starts) opening |= p.literal(each);
    const common_peg_parser calls =
        p.trigger_rule("tool-calls", opening + list + p.literal(style.end));
    return start + p.optional(p.content(p.until_one_of(starts))) +
           (isRequired ? calls : p.optional(calls)) + p.end();
  });
  format.grammar_lazy = !isRequired;
  format.grammar = build_grammar([&](const common_grammar_builder& builder) {
    format.parser.build_grammar(builder, format.grammar_lazy);
  });
  format.grammar_triggers.clear();
  for (const std::string& each : starts)
    format.grammar_triggers.push_back({COMMON_GRAMMAR_TRIGGER_TYPE_WORD, each});
  format.preserved_tokens.insert(format.preserved_tokens.end(), {style.start, style.end});
}

}  // namespace llamarunner
