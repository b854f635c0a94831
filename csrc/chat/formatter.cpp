#include "chat/formatter.h"

#include "chat/answer_note.h"
#include "chat/conversation.h"
#include "chat/named_templates.h"

namespace llamarunner {
namespace {

constexpr size_t kCachedTemplates = 8;
constexpr size_t kTemplateBytes = size_t{1} << 20;  // a guess at a parsed one's size

// The format of an answer under a schema, or nothing if the schema can cover the whole output.
std::optional<Rendering> answerFormat(const Conversation& conversation, const Rendering& format) {
  if (!format.reasoning().ends().empty()) {
    Rendering answer = conversation.applyForAnswer();
    if (answer.takeOverAnswer()) return answer;
  }
  return conversation.mayCallTools() ? std::optional(format.withBareAnswer()) : std::nullopt;
}

}  // namespace

ChatFormatter::ChatFormatter(const Model& model)
    : model_(model),
      templates_(kCachedTemplates * kTemplateBytes,
                 [](const ChatTemplate& /*parsed*/) { return kTemplateBytes; }) {}

std::shared_ptr<const ChatTemplate> ChatFormatter::templateFor(
    const FormatChatOptions& options) const {
  const std::string source = options.chatTemplate.value_or("");
  // A template comes from the program, and not from its users.
  const InCacheScope everyone({});
  return templates_.get(source, [&] { return ChatTemplate(model_.get(), templateNamed(source)); });
}

FormattedChat ChatFormatter::format(const FormatChatOptions& options) const {
  const auto chatTemplate = templateFor(options);
  Conversation conversation(*chatTemplate, model_.vocabulary(), options);
  return {.text = conversation.reveal(conversation.apply())};
}

PreparedChat ChatFormatter::prepare(const ChatStreamOptions& options) const {
  const Vocabulary& vocabulary = model_.vocabulary();
  const auto chatTemplate = templateFor(options);
  Conversation conversation(*chatTemplate, vocabulary, options);
  std::optional<CompiledSchema> schema;
  if (options.jsonSchema) {
    schema.emplace(options.jsonSchema->text);
    conversation.addToQuestion(answerNote(schema->schema, conversation.mayCallTools()));
  }
  conversation.continueLastMessage(options.messages.back());
  const bool hasSchema = options.jsonSchema && !conversation.mustCallTools();
  const bool mayDecline = !conversation.mustCallTools();
  // The reply is then calls or else an answer, and never free text.
  if (hasSchema && conversation.mayCallTools()) conversation.requireCalls();
  Rendering format = conversation.apply();

  PreparedChat chat{.prompt = conversation.reveal(format),
                    .turnMarkers = format.turnMarkers(),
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
    format.addToGrammar(conversation.allowsSeveralCalls(), spec);
  }
  if (answer && schema) {
    spec.answer = std::move(schema->table);
    spec.path = answerPath(options);
    answer->addToGrammar(true, spec);
  }
  // The caller's constraint then covers the whole output, which has no parts to tell apart.
  if (spec.texts.empty() && hasConstraint(options)) return chat;

  auto reply = std::make_shared<ReplyFormat>(
      (answer && spec.tools.empty() ? *answer : format).replyFormat());
  if (answer && !spec.tools.empty()) reply->answerParser = answer->replyFormat().parser;
  reply->hasSchema = answer.has_value();
  reply->toolNames = conversation.toolNames();
  spec.controlTokens = reply->tokens = format.keptTokens(vocabulary);
  chat.stops = format.stops();
  if (reply->answerParser && options.messages.back().role == "tool") {
    GrammarSpec& alone = chat.answerGrammar.emplace(spec);
    alone.texts = {spec.texts.back()};
    alone.tools.clear();
  }
  if (!spec.texts.empty()) chat.grammar = std::move(spec);
  if (chat.grammar || !format.reasoning().ends().empty() ||
      ChatReply::wrapsContent(vocabulary, reply))
    chat.format = std::move(reply);
  return chat;
}

}  // namespace llamarunner
