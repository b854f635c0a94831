// What a chat template is given.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "generated/idl.h"

namespace llamarunner {

struct Message {
  struct Call {
    std::string name;
    std::string arguments;  // a JSON object
    std::string id;

    bool operator==(const Call&) const = default;
  };

  std::string role;
  std::string content;
  std::string reasoning;
  std::vector<Call> calls;
  // Of the call that a result answers.
  std::string toolName;
  std::string callId;

  bool operator==(const Message&) const = default;
};

using History = std::vector<Message>;

// Which part of the last message the model carries on.
enum class Continuation : uint8_t { None, Auto, Content, Reasoning };

struct TemplateInputs {
  History messages;
  // The engine gets a stand-in for each tool's schema, and for the answer's: see rendering.h.
  std::vector<std::string> toolNames;
  bool hasAnswerSchema = false;
  ToolMode toolMode = ToolMode::Auto;
  bool allowsSeveralCalls = false;
  bool startsReply = true;
  bool thinks = true;
  Continuation continuation = Continuation::None;
  std::map<std::string, std::string> variables;  // as JSON
};

}  // namespace llamarunner
