#include "templates/chat_template.h"

#include "base/utf8.h"
#include "templates/engine_types.h"

namespace llamarunner {
namespace {

constexpr size_t kLongestReason = 300;
// The engine works out a format by rendering samples. With Mistral's `[CALL_ID]`, the EOS after a
// call misleads it into demanding `[ARGS]` twice, so only real conversations get to see the EOS.
constexpr const char* kEosHider = "{%- set eos_token = eos_token if is_conversation else '' -%}";

// Makes a failure in the engine's Jinja an error at `path`. The engine's messages quote the
// template over several lines, and end with the cause.
void blaming(const char* path, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    const std::string reason = string_strip(error.what());
    const size_t cause = reason.rfind("Error: ");
    const std::string line = reason.substr(cause == std::string::npos ? 0 : cause + 7);
    const std::string shown = validUtf8(line.substr(0, std::min(line.find('\n'), kLongestReason)));
    throw TemplateFailure(optionError(path, "the chat template failed: " + shown));
  }
}

common_chat_msg engineMessage(Message message) {
  common_chat_msg made{.role = std::move(message.role),
                       .content = std::move(message.content),
                       .reasoning_content = std::move(message.reasoning),
                       .tool_name = std::move(message.toolName),
                       .tool_call_id = std::move(message.callId)};
  for (auto& [name, arguments, id] : message.calls)
    made.tool_calls.push_back({std::move(name), std::move(arguments), std::move(id)});
  return made;
}

common_chat_templates_inputs engineInputs(TemplateInputs inputs) {
  constexpr std::array kContinuations{COMMON_CHAT_CONTINUATION_NONE, COMMON_CHAT_CONTINUATION_AUTO,
                                      COMMON_CHAT_CONTINUATION_CONTENT,
                                      COMMON_CHAT_CONTINUATION_REASONING};
  common_chat_templates_inputs made;
  for (Message& message : inputs.messages)
    made.messages.push_back(engineMessage(std::move(message)));
  made.tools = standInTools(inputs.toolNames);
  if (inputs.hasAnswerSchema) made.json_schema = R"({"type": "null"})";
  if (inputs.toolMode == ToolMode::Required) made.tool_choice = COMMON_CHAT_TOOL_CHOICE_REQUIRED;
  if (inputs.toolMode == ToolMode::None) made.tool_choice = COMMON_CHAT_TOOL_CHOICE_NONE;
  made.parallel_tool_calls = inputs.allowsSeveralCalls;
  made.add_generation_prompt = inputs.startsReply;
  made.enable_thinking = inputs.thinks;
  made.continue_final_message = kContinuations.at(static_cast<size_t>(inputs.continuation));
  made.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
  made.chat_template_kwargs = std::move(inputs.variables);
  made.chat_template_kwargs.emplace("is_conversation", "true");
  return made;
}

}  // namespace

ChatTemplate::ChatTemplate(const llama_model* model, const std::string& source) {
  const char* own = llama_model_chat_template(model, nullptr);
  // The engine would guess ChatML.
  if (source.empty() && !own)
    throw modelError("the model has no chat template; pass chatTemplate, or use a plain prompt");
  const std::string used = source.empty() ? own : source;
  const bool namesCallIds = used.find("[CALL_ID]") != std::string::npos;
  withTemplateLimits({}, [&] {
    blaming("chatTemplate", [&] {
      checkSyntax(used);
      parsed_ = common_chat_templates_init(model, namesCallIds ? kEosHider + used : source);
    });
  });
  const std::string forTools = common_chat_templates_source(parsed_.get(), "tool_use");
  source_ = common_chat_templates_source(parsed_.get()) + forTools;
  hasToolVariant_ = !forTools.empty();
  const common_json can = common_chat_templates_get_caps(parsed_.get());
  showsCalls_ = can.at("supports_tool_calls").get<bool>();
  showsSeveralCalls_ = can.at("supports_parallel_tool_calls").get<bool>();
  showsSystem_ = can.at("supports_system_role").get<bool>();
}

Rendering ChatTemplate::apply(TemplateInputs inputs, TemplateSize size) const {
  History& messages = inputs.messages;
  if (!showsSystem_ && messages[0].role == "system" &&
      (messages.size() == 1 || messages[1].role != "user")) {
    // The engine would drop it, or put it into the assistant's mouth.
    messages[0].role = "user";
  }
  const common_chat_templates_inputs given = engineInputs(std::move(inputs));
  common_chat_params format;
  withTemplateLimits(size, [&] {
    blaming("messages", [&] { format = common_chat_templates_apply(parsed_.get(), given); });
  });
  return Rendering(std::move(format));
}

}  // namespace llamarunner
