// What a template gives for a conversation: the prompt, and the format of the reply.
//
// The engine describes that format as a parser, and makes a grammar from it. Its handling of
// schemas skips much, fixes the order of keys, and guesses types differently in each format. So it
// only ever sees stand-ins for schemas, and we *take over* by cutting them out of its parser. Where
// a stand-in was, the grammar then refers to one of our rules (see GrammarSpec), and the parser has
// an empty node whose tag is that rule's name. ChatReply reads on from there.
#pragma once

#include "grammar/grammar.h"
#include "templates/inputs.h"
#include "templates/reply.h"

struct common_chat_params;

namespace llamarunner {

struct PromptPart {
  std::string text;
  bool isInput;  // it came from the messages, and not from the template
};

// The text that starts a message of some role.
struct TurnMarker {
  std::string text;
  bool isUser;
};

class Rendering {
 public:
  explicit Rendering(common_chat_params format);
  Rendering(Rendering&&) = default;
  Rendering& operator=(Rendering&&) = default;

  std::string prompt() const;
  std::vector<PromptPart> promptParts() const;
  std::vector<TurnMarker> turnMarkers() const;
  std::vector<std::string> stops() const;
  ReasoningTracker reasoning() const;
  bool hasGrammar() const;
  // What switches a lazy grammar on, or empty.
  std::string firstTrigger() const;
  // The tags that start a call.
  std::vector<std::string> callOpenings() const;
  // The control tokens whose text the parser needs.
  std::set<Token> keptTokens(const Vocabulary& vocabulary) const;
  ReplyFormat replyFormat() const;
  // Call after taking over. A lazy format must be the grammar's only one.
  void addToGrammar(bool allowsSeveralCalls, GrammarSpec& spec) const;

  // For a template that knows no calls: a JSON list of them, between an opening and `end`.
  void expectGenericCalls(const TemplateInputs& inputs, const std::vector<std::string>& openings,
                          const std::string& end);
  // For a template without reasoning: the answer is all that follows the prompt.
  Rendering withBareAnswer() const;

  // The rest is in parser_surgery.cpp.

  // Gives the syntax of arguments, or nothing if the engine does not know how calls are written.
  // With `onlyCalls`, the grammar allows no text before them.
  std::optional<Syntax> takeOverArguments(size_t tools, bool onlyCalls);
  // False if the format has no place for a schema.
  bool takeOverAnswer();
  // Allows a reply without calls. The root must be a sequence: other content, then the calls.
  void makeCallsOptional();
  // An answer may start like a bare call, so the grammar must wait for the name of a tool.
  void triggerOnNames(const std::vector<std::string>& names);

 private:
  // Whether a call is JSON with no tag before it, as Llama 3's is.
  bool hasBareCalls() const;

  std::shared_ptr<common_chat_params> format_;
};

}  // namespace llamarunner
