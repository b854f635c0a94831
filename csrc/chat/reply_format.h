// What a reply may look like: the grammar that holds it to that, and the parser that splits it.
#pragma once

#include "grammar/grammar.h"
#include "internals/common_library.h"

namespace llamarunner {

// The parsers have been through parser_surgery.h, if the reply has tools or a schema.
struct ReplyFormat {
  explicit ReplyFormat(const common_chat_params& format);

  common_peg_arena parser;
  // If the reply is either calls, which `parser` reads, or an answer under a schema.
  std::optional<common_peg_arena> answerParser;
  std::string prefill;  // the end of the prompt, which the parsers read too
  ReasoningTracker reasoning;
  std::vector<std::string> toolNames;
  std::vector<std::string> callStarts;
  bool hasBareCalls;
  bool hasSchema = false;
  std::set<Token> tokens;  // control tokens whose text the parsers need
};

// The words that switch a lazy grammar on.
std::vector<std::string> triggerWordsOf(const common_chat_params& format);

// Adds a format that has been taken over to the grammar. A lazy one must be the only one.
void addToGrammar(const common_chat_params& format, bool allowsSeveralCalls, GrammarSpec& spec);

// For a template without reasoning, the answer is all that follows the prompt.
void expectBareAnswer(common_chat_params& format);

}  // namespace llamarunner
