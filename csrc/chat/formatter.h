#pragma once

#include "base/content_cache.h"
#include "chat/false_starts.h"
#include "chat/turns.h"
#include "grammar/grammar.h"
#include "model/model.h"
#include "templates/chat_template.h"

namespace llamarunner {

// A conversation made ready to generate from.
struct PreparedChat {
  std::string prompt;
  std::optional<GrammarSpec> grammar;  // for tool calls, or for a schema after reasoning
  // Takes the grammar's place if the model would rather talk than call: see Steering.
  std::optional<GrammarSpec> answerGrammar;
  FalseStarts falseStarts;
  std::vector<std::string> stops;
  std::vector<TurnMarker> turnMarkers;
  std::shared_ptr<const ReplyFormat> format;  // null if the reply is plain text
  std::optional<size_t> reasoningBudget;
  size_t droppedMessages = 0;  // see old_turns.h
};

// Applies Jinja chat templates. Thread-safe.
class ChatFormatter {
 public:
  explicit ChatFormatter(const Model& model);

  FormattedChat format(const FormatChatOptions& options) const;
  PreparedChat prepare(const ChatStreamOptions& options) const;

 private:
  std::shared_ptr<const ChatTemplate> templateFor(const FormatChatOptions& options) const;

  const Model& model_;
  // Analysing a template is slow. The key is its source, or empty for the model's own.
  mutable ContentCache<ChatTemplate> templates_;
};

}  // namespace llamarunner
