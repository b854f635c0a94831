#pragma once

#include <chat.h>

#include "model/vocabulary.h"

namespace llamarunner {

// Splits a streaming reply into content, reasoning and tool calls.
class ChatReply {
 public:
  ChatReply(const Vocabulary& vocabulary, common_chat_session session,
            std::set<Token> formatTokens);

  // Whether the format needs this token's text, even if it is a control token.
  bool needs(Token token) const { return formatTokens_.contains(token); }
  bool hasToolCalls() const { return !sent_.tool_calls.empty(); }

  // Reads the chunk's raw piece, and replaces it with what is new in each part of the reply.
  // `isWhole` says that the model itself ended the reply here.
  void split(ChatResponse& chunk, bool isWhole);

 private:
  common_chat_input inputOf(const ChatResponse& chunk) const;
  void addToolCalls(const common_chat_msg& parsed, ChatResponse& chunk);

  const Vocabulary& vocabulary_;
  common_chat_session session_;
  std::set<Token> formatTokens_;
  common_chat_msg sent_;
  std::string unparsed_;  // raw text since anything was last sent
};

}  // namespace llamarunner
