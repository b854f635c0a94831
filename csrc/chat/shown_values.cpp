#include "chat/shown_values.h"

#include "internals/common_library.h"

namespace llamarunner {
namespace {

std::string textOf(const ChatMessage& message) {
  if (!message.content) return "";
  if (const auto* text = std::get_if<std::string>(&*message.content)) return *text;
  std::string all;
  for (const ContentPart& part : std::get<1>(*message.content)) all += part.text;
  return all;
}

// Templates need an object. Anything else, such as a call that was cut short, goes inside one.
std::string argumentsOf(const ToolCall& call, const MarkerShield& shield) {
  const auto* given = std::get_if<std::string>(&call.function.arguments);
  const std::string& text = given ? *given : std::get<JsonText>(call.function.arguments).text;
  const Json value = Json::parse(text, nullptr, false);
  if (stripped(text).empty() || value.is_null()) return "{}";
  if (!value.is_object()) {
    const Json inner = value.is_discarded() ? Json(text) : value;
    return shield.hide(Json::object({{"arguments", inner}})).dump();
  }
  // Keep the original text if nothing was hidden: some templates print it as the model wrote it.
  const std::string hidden = shield.hide(value).dump();
  return hidden == value.dump() ? shield.hide(text) : hidden;
}

}  // namespace

std::optional<MovedThoughts> moveThoughts(const ChatMessage& message) {
  constexpr std::string_view kEnd = "</think>";
  if (message.role != "assistant" || !message.reasoning.empty()) return std::nullopt;
  std::string text = textOf(message);
  text.erase(0, text.find_first_not_of(" \n"));
  if (!text.starts_with(kThoughtsStart)) return std::nullopt;
  text.erase(0, text.find_first_not_of(" \n", kThoughtsStart.size()));
  const size_t end = text.find(kEnd);
  MovedThoughts moved{message, end != std::string::npos};
  moved.message.reasoning = moved.isClosed ? stripped(text.substr(0, end)) : text;
  text.erase(0, moved.isClosed ? text.find_first_not_of('\n', end + kEnd.size()) : end);
  moved.message.content = std::move(text);
  return moved;
}

Message shownMessage(const ChatMessage& message, const MarkerShield& shield) {
  Message shown;
  shown.role = shield.hide(message.role);
  shown.content = shield.hide(textOf(message), message.role == "assistant");
  shown.reasoning = shield.hide(message.reasoning);
  shown.toolName = shield.hide(message.name);
  shown.callId = shield.hide(message.toolCallId);
  for (const ToolCall& call : message.toolCalls) {
    shown.calls.push_back(
        {shield.hide(call.function.name), argumentsOf(call, shield), shield.hide(call.id)});
  }
  return shown;
}

Json shownTool(const Function& function, const Json& parameters) {
  const Json none = Json::parse(R"({"type": "object", "properties": {}})");
  const Json shown{{"name", function.name},
                   {"description", function.description},
                   {"parameters", parameters.empty() ? none : parameters}};
  return Json::object({{"type", "function"}, {"function", shown}});
}

void spellOutDefaults(Json& schema) {  // NOLINT(misc-no-recursion): Python bounds its depth
  if (!schema.is_object()) schema = Json::object();
  if (!schema.contains("description")) schema["description"] = "";
  if (!schema.contains("type")) schema["type"] = schema.contains("properties") ? "object" : "any";
  const std::string type = schema["type"].dump();
  if (type.find("array") != std::string::npos) spellOutDefaults(schema["items"]);
  if (type.find("object") != std::string::npos) {
    if (!schema["properties"].is_object()) schema["properties"] = Json::object();
    if (!schema["required"].is_array()) schema["required"] = Json::array();
    if (schema.contains("additionalProperties") && schema["additionalProperties"] != false)
      spellOutDefaults(schema["additionalProperties"]);
  }
  for (const char* key : {"properties", "anyOf", "oneOf"}) {
    if (!schema.contains(key) || (!schema[key].is_object() && !schema[key].is_array())) continue;
    for (Json& inner : schema[key]) spellOutDefaults(inner);
  }
}

}  // namespace llamarunner
