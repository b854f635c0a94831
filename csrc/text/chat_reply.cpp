#include "text/chat_reply.h"

#include <utility>

#include "text/random_id.h"

namespace llamarunner {
namespace {

// Mistral's templates refuse ids of any other length.
constexpr size_t kCallIdLength = 9;

// A partial parse can take text back for a while, and what was sent cannot be.
std::string advance(std::string& sent, const std::string& parsed) {
  if (!parsed.starts_with(sent)) return "";
  return parsed.substr(std::exchange(sent, parsed).size());
}

}  // namespace

ChatReply::ChatReply(const Vocabulary& vocabulary, common_chat_session session,
                     std::set<Token> formatTokens)
    : vocabulary_(vocabulary),
      session_(std::move(session)),
      formatTokens_(std::move(formatTokens)),
      sent_(session_.msg()) {}

// The parser tells a marker token from text that only spells it.
common_chat_input ChatReply::inputOf(const ChatResponse& chunk) const {
  common_chat_input input;
  for (const Token token : chunk.tokens) {
    const std::string& piece = vocabulary_.piece(token);
    if (chunk.piece.compare(input.size(), piece.size(), piece) == 0) input.append(piece, token);
  }
  input.append(common_chat_input(chunk.piece.substr(input.size())));
  return input;
}

void ChatReply::addToolCalls(const common_chat_msg& parsed, ChatResponse& chunk) {
  for (size_t index = 0; index < parsed.tool_calls.size(); ++index) {
    const common_chat_tool_call& call = parsed.tool_calls[index];
    ToolCallDelta delta;
    delta.index = static_cast<int32_t>(index);
    if (index == sent_.tool_calls.size()) {
      // Until the arguments start, the name may still grow.
      if (call.name.empty() || (call.arguments.empty() && !chunk.isPhaseCompleted)) return;
      delta.id = call.id.empty() ? randomId(kCallIdLength) : call.id;
      delta.name = call.name;
      sent_.tool_calls.emplace_back();
    }
    delta.arguments = advance(sent_.tool_calls[index].arguments, call.arguments);
    if (delta.name || !delta.arguments.empty()) chunk.toolCalls.push_back(std::move(delta));
  }
}

void ChatReply::split(ChatResponse& chunk, bool isWhole) {
  unparsed_ += chunk.piece;
  const common_chat_input input = inputOf(chunk);
  bool matches = true;
  try {
    session_.feed(input);
    if (isWhole) session_.finish();
  } catch (const std::runtime_error&) {
    matches = false;
  }
  const common_chat_msg& parsed = session_.msg();
  chunk.piece = advance(sent_.content, parsed.content);
  chunk.reasoning = advance(sent_.reasoning_content, parsed.reasoning_content);
  addToolCalls(parsed, chunk);
  if (!chunk.piece.empty() || !chunk.reasoning.empty() || !chunk.toolCalls.empty())
    unparsed_.clear();
  // Text that fits no part of the format is still the model's answer.
  if (chunk.isPhaseCompleted && !matches) chunk.piece += unparsed_;
}

}  // namespace llamarunner
