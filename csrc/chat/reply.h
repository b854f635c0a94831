// Splits a streaming reply into content, reasoning and tool calls.
//
// The engine's parser reads its whole input again for every token, so it is given little: the
// middle of a long passage is cut out once it has been sent, and arguments and answers under a
// schema never reach it. A reply thus costs time in proportion to its length.
#pragma once

#include "chat/arguments.h"
#include "chat/reply_format.h"

namespace llamarunner {

struct ReplyParts {
  std::string content;
  std::string reasoning;
  std::vector<ToolCallDelta> toolCalls;
};

class ChatReply {
 public:
  // `rules` are those of the reply's grammar. They may be null if there are no tools.
  ChatReply(const Vocabulary& vocabulary, std::shared_ptr<const ReplyFormat> format,
            std::shared_ptr<const GrammarRules> rules);

  bool hasToolCalls() const { return calls_ > 0; }
  bool hasContent() const { return hasContent_ || isAllContent_; }
  // Whether an ordinary answer has markup around it.
  static bool wrapsContent(const Vocabulary& vocabulary, std::shared_ptr<const ReplyFormat> format);

  // Adds to `parts`. `isWhole` says that the model itself ended the reply here.
  void read(std::string_view text, const Tokens& tokens, bool isWhole, ReplyParts& parts);

 private:
  struct Parse;
  struct Call {
    size_t tool;
    size_t start;  // of its arguments
    std::string id;
  };

  void split(bool isWhole, ReplyParts& parts);
  bool passBrace(ReplyParts& parts);
  bool readArguments(bool isWhole, ReplyParts& parts);
  std::optional<Call> findCall(const Parse& parse, bool isWhole) const;
  void beginCall(const Call& call, ReplyParts& parts);
  bool beginAnswer(const Parse& parse, bool isWhole, ReplyParts& parts);
  common_chat_input cutFrom(size_t start, ReplyParts& parts);
  void send(const Parse& parse, ReplyParts& parts);
  void shorten();
  std::string unsentText() const;
  void recoverCalls(ReplyParts& parts);

  const Vocabulary& vocabulary_;
  std::shared_ptr<const ReplyFormat> format_;
  std::shared_ptr<const GrammarRules> rules_;
  const common_peg_arena* parser_;
  common_chat_input raw_;    // what the parser reads
  size_t sentUntil_;         // where in that the last content or reasoning ended
  size_t passageStart_ = 0;  // and where it started
  size_t lastCall_ = 0;      // where the last arguments were cut out
  size_t calls_ = 0;
  bool hasReasoned_ = false;
  bool hasContent_ = false;
  bool isAllContent_ = false;  // from here on
  std::optional<ArgumentReader> reader_;
  common_chat_input arguments_;  // and whatever has followed them
  ReasoningTracker reasoning_;
  std::string thoughts_;
};

}  // namespace llamarunner
