#pragma once

#include "base/content_cache.h"
#include "chat/false_starts.h"
#include "chat/reply_format.h"
#include "chat/turns.h"
#include "grammar/grammar.h"
#include "internals/common_library.h"
#include "model/model.h"

namespace llamarunner {

// A conversation made ready to generate from.
struct PreparedChat {
  std::string prompt;
  std::optional<GrammarSpec> grammar;  // for tool calls, or for a schema after reasoning
  // Takes the grammar's place if the model would rather talk than call: see GenerationJob.
  std::optional<GrammarSpec> answerGrammar;
  FalseStarts falseStarts;
  std::vector<std::string> stops;
  common_chat_msg_delimiters turnMarkers;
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
  std::shared_ptr<const common_chat_templates_ptr> templatesFor(
      const FormatChatOptions& options) const;

  const Model& model_;
  // Analysing a template is slow. The key is its source, or empty for the model's own.
  mutable ContentCache<common_chat_templates_ptr> templates_;
};

}  // namespace llamarunner
