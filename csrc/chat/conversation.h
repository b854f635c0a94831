#pragma once

#include "chat/false_starts.h"
#include "chat/generic_tools.h"
#include "grammar/compiled_schema.h"
#include "grammar/syntax.h"
#include "internals/template_limits.h"

namespace llamarunner {

// A conversation on its way through a template.
class Conversation {
 public:
  Conversation(const common_chat_templates* templates, const Vocabulary& vocabulary,
               const FormatChatOptions& options);

  // After the last thing that the user said, which keeps its place through rounds of calls.
  void addToQuestion(const std::string& text);
  void continueLastMessage(const ChatMessage& given);
  bool mayCallTools() const {
    return !tables_.empty() && inputs_.tool_choice != COMMON_CHAT_TOOL_CHOICE_NONE;
  }
  bool mustCallTools() const { return inputs_.tool_choice == COMMON_CHAT_TOOL_CHOICE_REQUIRED; }
  // The reply's format then has no text beside its calls.
  void requireCalls() { inputs_.tool_choice = COMMON_CHAT_TOOL_CHOICE_REQUIRED; }

  // Reshapes the history as far as it must, and throws rather than leave a message out.
  common_chat_params apply();
  // After `apply`: the format of a reply that is an answer under the stand-in schema.
  common_chat_params applyForAnswer() const;
  // Cuts the stand-ins out of what `apply` gave: see parser_surgery.h.
  Syntax takeOverCalls(common_chat_params& format) const;

  // After `apply`.
  std::vector<std::string> callOpenings() const;
  FalseStarts falseStarts(bool hasSchema, bool mayDecline) const;

  std::string reveal(const common_chat_prompt& prompt) const { return shield_.reveal(prompt); }
  std::vector<std::string> toolNames() const;
  const std::vector<std::string>& toolTables() const { return tables_; }
  bool allowsSeveralCalls() const { return inputs_.parallel_tool_calls; }

 private:
  using Inputs = common_chat_templates_inputs;

  bool can(const char* capability) const { return capabilities_.value(capability, false); }
  void addArguments(const JsonText& json);
  void addTools(const FormatChatOptions& options);
  void learnToolSupport();
  bool hasThoughts() const;
  std::string usualSystem(Inputs probe) const;
  std::string exampleCall(Inputs probe, const std::string& start) const;
  common_chat_params applyTemplate(Inputs inputs) const;
  common_chat_params render(History history, Inputs inputs) const;
  void simplifyToolsIfNeeded();
  Repairs findRepairs() const;
  CallsAsText callsAsText() const;
  void reshape(History& history, Repairs repairs) const;

  const common_chat_templates* templates_;
  const Vocabulary& vocabulary_;
  std::string source_;
  common_json capabilities_;
  MarkerShield shield_;
  CallStyle style_;
  TemplateInput size_;
  History history_;
  Inputs inputs_;  // but for the messages
  common_json shownTools_ = common_json::array();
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

// Runs work that may fail in the engine's Jinja, and makes that an OptionError at `path`.
void blaming(const char* path, const std::function<void()>& work);

}  // namespace llamarunner
