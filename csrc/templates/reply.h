// Splits a streaming reply into content, reasoning and tool calls.
//
// The engine's parser reads its whole input again for every token, so it is given little: the
// middle of a long passage is cut out once it has been sent, and arguments and answers under a
// schema never reach it. A reply thus costs time in proportion to its length.
#pragma once

#include "grammar/grammar.h"

class common_peg_arena;

namespace llamarunner {

struct ReplyFormat {
  std::shared_ptr<const common_peg_arena> parser;
  // If the reply is either calls, which `parser` reads, or an answer under a schema.
  std::shared_ptr<const common_peg_arena> answerParser;
  std::string prefill;  // the end of the prompt, which the parsers read too
  ReasoningTracker reasoning;
  std::vector<std::string> toolNames;
  std::vector<std::string> callStarts;
  bool hasBareCalls;
  bool hasSchema = false;
  std::set<Token> tokens;  // control tokens whose text the parsers need
};

struct ReplyParts {
  std::string content;
  std::string reasoning;
  std::vector<ToolCallDelta> toolCalls;
};

class ChatReply {
 public:
  // `rules` are those of the reply's grammar. They may be null if there are no tools.
  static std::unique_ptr<ChatReply> make(const Vocabulary& vocabulary,
                                         std::shared_ptr<const ReplyFormat> format,
                                         std::shared_ptr<const GrammarRules> rules);
  // Whether an ordinary answer has markup around it.
  static bool wrapsContent(const Vocabulary& vocabulary, std::shared_ptr<const ReplyFormat> format);
  virtual ~ChatReply() = default;

  virtual bool hasToolCalls() const = 0;
  virtual bool hasContent() const = 0;
  // Adds to `parts`. `isWhole` says that the model itself ended the reply here.
  virtual void read(std::string_view text, const Tokens& tokens, bool isWhole,
                    ReplyParts& parts) = 0;
};

}  // namespace llamarunner
