#pragma once

#include "chat/false_starts.h"
#include "chat/generic_tools.h"
#include "grammar/compiled_schema.h"
#include "grammar/syntax.h"
#include "templates/chat_template.h"

namespace llamarunner {

// A conversation on its way through a template.
class Conversation {
 public:
  Conversation(const ChatTemplate& chatTemplate, const Vocabulary& vocabulary,
               const FormatChatOptions& options);

  // After the last thing that the user said, which keeps its place through rounds of calls.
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
  Inputs inputs_;  // but for the messages
  Json shownTools_ = Json::array();
  std::vector<std::string> tables_;
  bool ignoresMessages_ = false;  // a caller's own template may, on purpose
  bool showsTools_ = false;
  bool showsCalls_ = false;
  bool hasOwnCalls_ = false;  // the engine knows how the model writes them
  bool knowsOnlyRequiredCalls_ = false;
  bool followsResult_;
  std::string exampleCall_;
  std::string usualSystem_;
  std::vector<std::string> ownOpenings_;
};

}  // namespace llamarunner
