#include "chat/formatter.h"

#include "base/error.h"
#include "chat/answer_note.h"
#include "chat/conversation.h"
#include "chat/named_templates.h"
#include "chat/parser_surgery.h"
#include "chat/reply.h"

namespace llamarunner {
namespace {

constexpr size_t kCachedTemplates = 8;
constexpr size_t kTemplateBytes = size_t{1} << 20;  // a guess at a parsed one's size
// The engine works out a format by rendering samples. With Mistral's `[CALL_ID]`, the EOS after a
// call misleads it into demanding `[ARGS]` twice, so only real conversations get to see the EOS.
constexpr const char* kEosHider = "{%- set eos_token = eos_token if is_conversation else '' -%}";

// The format of an answer under a schema, or nothing if the schema can cover the whole output.
std::optional<common_chat_params> answerFormat(const Conversation& conversation,
                                               const common_chat_params& format) {
  if (!format.thinking_end_tags.empty()) {
    common_chat_params answer = conversation.applyForAnswer();
    if (takeOverAnswer(answer)) return answer;
  }
  if (!conversation.mayCallTools()) return std::nullopt;
  common_chat_params answer = format;
  expectBareAnswer(answer);
  return answer;
}

}  // namespace

ChatFormatter::ChatFormatter(const Model& model)
    : model_(model),
      templates_(kCachedTemplates * kTemplateBytes,
                 [](const common_chat_templates_ptr& /*parsed*/) { return kTemplateBytes; }) {}

std::shared_ptr<const common_chat_templates_ptr> ChatFormatter::templatesFor(
    const FormatChatOptions& options) const {
  const std::string source = options.chatTemplate.value_or("");
  // The engine would guess ChatML.
  const char* own = llama_model_chat_template(model_.get(), nullptr);
  if (source.empty() && !own) {
    throw modelError("the model has no chat template; pass chatTemplate, or use a plain prompt");
  }
  // A template comes from the program, and not from its users.
  const InCacheScope everyone({});
  return templates_.get(source, [&] {
    const std::string given = templateNamed(source);
    const std::string used = given.empty() ? own : given;
    const bool namesCallIds = used.find("[CALL_ID]") != std::string::npos;
    common_chat_templates_ptr parsed;
    withTemplateLimits({}, [&] {
      blaming("chatTemplate", [&] {
        checkSyntax(used);
        parsed = common_chat_templates_init(model_.get(), namesCallIds ? kEosHider + used : given);
      });
    });
    return parsed;
  });
}

FormattedChat ChatFormatter::format(const FormatChatOptions& options) const {
  const auto templates = templatesFor(options);
  Conversation conversation(templates->get(), model_.vocabulary(), options);
  return {.text = conversation.reveal(conversation.apply().prompt)};
}

PreparedChat ChatFormatter::prepare(const ChatStreamOptions& options) const {
  const Vocabulary& vocabulary = model_.vocabulary();
  const auto templates = templatesFor(options);
  Conversation conversation(templates->get(), vocabulary, options);
  if (options.jsonSchema) {
    const CompiledSchema answer(options.jsonSchema->text);
    conversation.addToQuestion(answerNote(answer.schema, conversation.mayCallTools()));
  }
  conversation.continueLastMessage(options.messages.back());
  const bool hasSchema = options.jsonSchema && !conversation.mustCallTools();
  const bool mayDecline = !conversation.mustCallTools();
  // The reply is then calls or else an answer, and never free text.
  if (hasSchema && conversation.mayCallTools()) conversation.requireCalls();
  common_chat_params format = conversation.apply();

  PreparedChat chat{.prompt = conversation.reveal(format.prompt),
                    .turnMarkers = format.message_delimiters,
                    .reasoningBudget = options.reasoningBudget};
  if (conversation.mayCallTools()) {
    chat.falseStarts = conversation.falseStarts(hasSchema, mayDecline);
  } else if (!options.tools.empty() && !hasConstraint(options)) {
    chat.falseStarts = falseStartsWithoutCalls(conversation.callOpenings());
  }
  const auto answer = hasSchema ? answerFormat(conversation, format) : std::nullopt;
  GrammarSpec spec{.path = "tools"};
  if (conversation.mayCallTools()) {
    spec.toolSyntax = conversation.takeOverCalls(format);
    spec.tools = conversation.toolTables();
    addToGrammar(format, conversation.allowsSeveralCalls(), spec);
  }
  if (answer) {
    CompiledSchema schema(options.jsonSchema->text);
    spec.answer = std::move(schema.table);
    spec.path = answerPath(options);
    addToGrammar(*answer, true, spec);
  }
  // The caller's constraint then covers the whole output, which has no parts to tell apart.
  if (spec.texts.empty() && hasConstraint(options)) return chat;

  auto reply = std::make_shared<ReplyFormat>(answer && spec.tools.empty() ? *answer : format);
  if (answer && !spec.tools.empty()) reply->answerParser = answer->parser;
  reply->hasSchema = answer.has_value();
  reply->toolNames = conversation.toolNames();
  common_params_sampling sampling;
  common_sampling_add_preserved_tokens(sampling, vocabulary.get(), format.preserved_tokens);
  spec.controlTokens = reply->tokens = std::move(sampling.preserved_tokens);
  chat.stops = format.additional_stops;
  if (reply->answerParser && options.messages.back().role == "tool") {
    GrammarSpec& alone = chat.answerGrammar.emplace(spec);
    alone.texts = {spec.texts.back()};
    alone.tools.clear();
  }
  if (!spec.texts.empty()) chat.grammar = std::move(spec);
  if (chat.grammar || !format.thinking_end_tags.empty() ||
      ChatReply::wrapsContent(vocabulary, reply))
    chat.format = std::move(reply);
  return chat;
}

}  // namespace llamarunner
