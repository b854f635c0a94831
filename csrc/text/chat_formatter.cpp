#include "text/chat_formatter.h"

#include "base/error.h"
#include "text/marker_shield.h"

namespace llamarunner {
namespace {

constexpr size_t kCachedTemplates = 8;

// The engine's messages quote the template over several lines, and end with the cause.
template <class Work>
auto blaming(const char* path, const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    const std::string reason = string_strip(error.what());
    const size_t cause = reason.rfind("Error: ");
    std::string line = reason.substr(cause == std::string::npos ? 0 : cause + 7);
    throw optionError(path, "the chat template failed: " + line.substr(0, line.find('\n')));
  }
}

std::string textOf(const ChatMessage& message) {
  if (!message.content) return "";
  if (const auto* text = std::get_if<std::string>(&*message.content)) return *text;
  std::string joined;
  for (const ContentPart& part : std::get<1>(*message.content)) joined += part.text;
  return joined;
}

common_chat_msg engineMessage(const ChatMessage& message, const MarkerShield& shield) {
  const bool fromAssistant = message.role == "assistant";
  common_chat_msg converted;
  converted.role = shield.hide(message.role);
  converted.content = shield.hide(textOf(message), fromAssistant);
  converted.reasoning_content = shield.hide(message.reasoning);
  converted.tool_name = shield.hide(message.name);
  converted.tool_call_id = shield.hide(message.toolCallId);
  for (const ToolCall& call : message.toolCalls) {
    const auto* text = std::get_if<std::string>(&call.function.arguments);
    const std::string& arguments = text ? *text : std::get<JsonText>(call.function.arguments).text;
    converted.tool_calls.push_back(
        {shield.hide(call.function.name), shield.hide(arguments), shield.hide(call.id)});
  }
  return converted;
}

void addTools(const FormatChatOptions& options, const MarkerShield& shield,
              common_chat_templates_inputs& inputs) {
  const auto* named = std::get_if<Tool>(&options.toolChoice);
  const ToolMode mode = named ? ToolMode::Required : std::get<ToolMode>(options.toolChoice);
  for (const Tool& tool : options.tools) {
    const Function& function = tool.function;
    if (named && function.name != named->function.name) continue;
    const std::string parameters = function.parameters ? function.parameters->text : "{}";
    inputs.tools.push_back(
        {shield.hide(function.name), shield.hide(function.description), shield.hide(parameters)});
  }
  if (mode == ToolMode::Required) inputs.tool_choice = COMMON_CHAT_TOOL_CHOICE_REQUIRED;
  if (mode == ToolMode::None) inputs.tool_choice = COMMON_CHAT_TOOL_CHOICE_NONE;
  inputs.parallel_tool_calls = options.parallelToolCalls && !named;
}

common_chat_templates_inputs engineInputs(const FormatChatOptions& options,
                                          const MarkerShield& shield) {
  common_chat_templates_inputs inputs;
  for (const ChatMessage& message : options.messages) {
    inputs.messages.push_back(engineMessage(message, shield));
  }
  addTools(options, shield, inputs);
  inputs.add_generation_prompt = options.addAssistant;
  inputs.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
  if (options.templateArgs) {
    const common_json arguments = common_json::parse(shield.hide(options.templateArgs->text));
    for (const auto& [name, value] : arguments.items()) {
      inputs.chat_template_kwargs[name] = value.dump();
      if (name == "enable_thinking" && value.is_boolean())
        inputs.enable_thinking = value.get<bool>();
    }
  }
  return inputs;
}

GrammarSpec grammarOf(const common_chat_session& session, const common_params_sampling& sampling,
                      const MarkerShield& shield, bool forSchema) {
  GrammarSpec spec;
  spec.text = shield.reveal(session.grammar());
  spec.path = forSchema ? "jsonSchema" : "tools";
  spec.prefill = shield.reveal(session.generation_prompt());
  spec.controlTokens = sampling.preserved_tokens;
  spec.reasoningStart = session.thinking_start_tag();
  spec.reasoningEnds = session.thinking_end_tags();
  if (!sampling.grammar_lazy) return spec;
  for (const common_grammar_trigger& trigger : sampling.grammar_triggers) {
    if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_TOKEN) {
      spec.triggerTokens.push_back(trigger.token);
    } else if (trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_WORD) {
      spec.triggerPatterns.push_back(regex_escape(trigger.value));
    } else {
      const bool whole = trigger.type == COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN_FULL;
      spec.triggerPatterns.push_back(whole ? "^(?:" + trigger.value + ")$" : trigger.value);
    }
  }
  return spec;
}

}  // namespace

const common_chat_templates* ChatFormatter::templatesFor(const FormatChatOptions& options) {
  const std::string source = options.chatTemplate.value_or("");
  if (const auto found = templates_.find(source); found != templates_.end())
    return found->second.get();
  // The engine would guess ChatML.
  if (source.empty() && !llama_model_chat_template(model_.get(), nullptr)) {
    throw modelError("the model has no chat template; pass chatTemplate, or use a plain prompt");
  }
  auto parsed =
      blaming("chatTemplate", [&] { return common_chat_templates_init(model_.get(), source); });
  if (templates_.size() == kCachedTemplates) templates_.clear();
  return (templates_[source] = std::move(parsed)).get();
}

FormattedChat ChatFormatter::format(const FormatChatOptions& options) {
  const common_chat_templates* templates = templatesFor(options);
  const MarkerShield shield(model_.vocabulary(), common_chat_templates_source(templates));
  return blaming("messages", [&] {
    return shield.reveal(
        common_chat_templates_apply(templates, engineInputs(options, shield)).prompt);
  });
}

PreparedChat ChatFormatter::prepare(const ChatStreamOptions& options) {
  const common_chat_templates* templates = templatesFor(options);
  const MarkerShield shield(model_.vocabulary(), common_chat_templates_source(templates));
  common_chat_templates_inputs inputs = engineInputs(options, shield);
  if (options.messages.back().role == "assistant" && options.messages.back().toolCalls.empty()) {
    inputs.continue_final_message = COMMON_CHAT_CONTINUATION_AUTO;
  }
  const auto start = [&] {
    return blaming("messages", [&] {
      return common_chat_session(templates, model_.vocabulary().get(), inputs);
    });
  };
  common_chat_session session = start();
  const bool reasons = !session.thinking_end_tags().empty();
  const bool schemaAfterReasoning = options.jsonSchema && reasons;
  if (schemaAfterReasoning) {
    inputs.json_schema = options.jsonSchema->text;
    session = start();
  }
  const bool callsTools =
      !inputs.tools.empty() && inputs.tool_choice != COMMON_CHAT_TOOL_CHOICE_NONE;

  common_params_sampling sampling;
  session.apply_sampling(sampling);
  PreparedChat chat{shield.reveal(session.prompt()), std::nullopt, session.additional_stops(),
                    nullptr};
  if (!session.grammar().empty())
    chat.grammar = grammarOf(session, sampling, shield, schemaAfterReasoning);
  // The parser reads the whole reply again for every token, so plain replies go without it.
  if (!options.grammar && (callsTools || reasons)) {
    chat.reply = std::make_unique<ChatReply>(model_.vocabulary(), std::move(session),
                                             std::move(sampling.preserved_tokens));
  }
  return chat;
}

}  // namespace llamarunner
