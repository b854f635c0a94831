#pragma once

#include "chat/false_starts.h"
#include "chat/generic_tools.h"
#include "grammar/compiled_schema.h"
#include "grammar/syntax.h"
#include "templates/chat_template.h"

namespace llamarunner {

// Renders one conversation with a chat template. It probes what the template supports, writes tools
// and calls as plain text where it must (generic_tools.h), and repairs the history (history.h).
class Conversation {
 public:
  Conversation(const ChatTemplate& chatTemplate, const Vocabulary& vocabulary,
               const FormatChatOptions& options);

  // Appends to the last user message, which stays in place through rounds of tool calls.
  void addToQuestion(const std::string& text);
  void continueLastMessage(const ChatMessage& given);
  bool mayCallTools() const { return !tables_.empty() && inputs_.toolMode != ToolMode::None; }
  bool mustCallTools() const { return inputs_.toolMode == ToolMode::Required; }
  // The reply's format then has no text beside its calls.
  void requireCalls() { inputs_.toolMode = ToolMode::Required; }

  // Reshapes the history as far as it must, and throws rather than leave a message out.
  Rendering apply();
  // After `apply`: the format of a reply that is an answer under the stand-in schema.
  Rendering applyForAnswer() const;
  // Cuts the stand-ins out of what `apply` gave: see rendering.h.
  Syntax takeOverCalls(Rendering& format) const;

  // After `apply`.
  std::vector<std::string> callOpenings() const;
  FalseStarts falseStarts(bool hasSchema, bool mayDecline) const;

  std::string reveal(const Rendering& rendering) const { return shield_.reveal(rendering); }
  const std::vector<std::string>& toolNames() const { return inputs_.toolNames; }
  const std::vector<std::string>& toolTables() const { return tables_; }
  bool allowsSeveralCalls() const { return inputs_.allowsSeveralCalls; }

 private:
  using Inputs = TemplateInputs;

  void addArguments(const JsonText& json);
  void addTools(const FormatChatOptions& options);
  void learnToolSupport();
  bool hasThoughts() const;
  std::string usualSystem(Inputs probe) const;
  std::string exampleCall(Inputs probe, const std::string& start) const;
  Rendering render(History history, Inputs inputs) const;
  void simplifyToolsIfNeeded();
  Repairs findRepairs() const;
  CallsAsText callsAsText() const;
  void reshape(History& history, Repairs repairs) const;

  const ChatTemplate& template_;
  const Vocabulary& vocabulary_;
  MarkerShield shield_;
  CallStyle style_;
  TemplateSize size_;
  History history_;
  Inputs inputs_;  // all but the messages, which are in `history_`
  Json shownTools_ = Json::array();
  std::vector<std::string> tables_;
  bool ignoresMessages_ = false;  // a caller's own template may, on purpose
  bool showsTools_ = false;
  bool showsCalls_ = false;
  bool hasOwnCalls_ = false;  // the engine knows the model's format for calls
  bool knowsOnlyRequiredCalls_ = false;
  bool followsResult_;
  std::string exampleCall_;
  std::string usualSystem_;
  std::vector<std::string> ownOpenings_;
};

}  // namespace llamarunner
