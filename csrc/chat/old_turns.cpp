#include "chat/old_turns.h"

#include <numeric>

#include "base/cancellation.h"
#include "base/error.h"

namespace llamarunner {
namespace {

using Messages = std::vector<ChatMessage>;

// Guesses, which only decide where cuts may fall.
constexpr size_t kTokensAroundMessage = 4;
constexpr size_t kTokensOfMedia = 256;

bool isSystem(const ChatMessage& message) {
  return message.role == "system" || message.role == "developer";
}

// Not counting reasoning, which most templates leave out.
size_t roughTokens(const ChatMessage& message, const Vocabulary& vocabulary, size_t enough) {
  throwIfCancelled();
  size_t count = kTokensAroundMessage;
  const auto add = [&](const std::string& text) {
    count += vocabulary.tokenize(text, {.addBosAndEos = false}, {enough}).size();
  };
  const auto* parts = message.content ? std::get_if<1>(&*message.content) : nullptr;
  if (parts) {
    for (const ContentPart& part : *parts) {
      add(part.text);
      if (part.type != ContentType::Text) count += std::min(kTokensOfMedia, enough / 8);
    }
  } else if (message.content) {
    add(std::get<std::string>(*message.content));
  }
  for (const ToolCall& call : message.toolCalls) {
    const auto* text = std::get_if<std::string>(&call.function.arguments);
    add(text ? *text : std::get<JsonText>(call.function.arguments).text);
  }
  return count;
}

// Of every turn but the first. A user who speaks twice, or before a tool's result, starts none.
std::vector<size_t> laterTurnStarts(const Messages& messages) {
  std::vector<size_t> starts;
  std::string_view previous = "user";
  for (size_t at = 0; at < messages.size(); ++at) {
    if (isSystem(messages[at])) continue;
    const std::string& role = messages[at].role;
    if (role == "user" && previous != "user") starts.push_back(at);
    if (role == "tool" && previous == "user" && !starts.empty()) starts.pop_back();
    previous = role;
  }
  return starts;
}

// The messages that a prompt may start at, in the order to try them.
std::vector<size_t> cutsIn(const Messages& messages, const Vocabulary& vocabulary, size_t nCtx) {
  const std::vector<size_t> starts = laterTurnStarts(messages);
  if (starts.empty()) return {0};
  std::vector<size_t> before(starts.back() + 1);  // the tokens that a cut there would drop
  for (size_t at = 0; at < starts.back(); ++at) {
    const ChatMessage& message = messages[at];
    before[at + 1] = before[at] + (isSystem(message) ? 0 : roughTokens(message, vocabulary, nCtx));
  }
  std::vector<size_t> cuts{0};
  for (const size_t start : starts) {
    if (before[start] >= before[cuts.back()] + (nCtx / 4) || start == starts.back())
      cuts.push_back(start);
  }
  // A template is slow on a long history, and these cannot fit.
  std::erase_if(cuts, [&](size_t cut) { return before.back() - before[cut] > 2 * nCtx; });
  return cuts;
}

// The error as it would be if no message had been left out.
Error renumbered(const Error& error, const std::vector<size_t>& kept) {
  const std::string& path = error.path();
  constexpr std::string_view kList = "messages[";
  if (!path.starts_with(kList)) return error;
  const size_t index = kept.at(std::stoul(path.substr(kList.size())));
  return {error.code(), itemPath("messages", index) + path.substr(path.find(']') + 1),
          std::string(error.what()).substr(path.size() + 2), error.details()};
}

}  // namespace

size_t dropOldTurns(const ChatStreamOptions& options, const Vocabulary& vocabulary, size_t nCtx,
                    const std::function<size_t(ChatStreamOptions)>& prepare) {
  size_t replyRoom = nCtx / 4;
  if (options.maxGeneratedTokens >= 0)
    replyRoom = std::min<size_t>(replyRoom, options.maxGeneratedTokens);
  const Messages& messages = options.messages;
  const std::vector<size_t> cuts = cutsIn(messages, vocabulary, nCtx);
  std::vector<size_t> kept(messages.size());
  std::iota(kept.begin(), kept.end(), 0);
  for (const size_t cut : cuts) {
    std::erase_if(kept, [&](size_t at) { return at < cut && !isSystem(messages[at]); });
    ChatStreamOptions shorter = options;
    shorter.messages.clear();
    for (const size_t at : kept) shorter.messages.push_back(messages[at]);
    try {
      if (prepare(std::move(shorter)) + replyRoom <= nCtx) break;
    } catch (const Error& error) {
      if (cut == cuts.back() || !error.isOverflow()) throw renumbered(error, kept);
    }
  }
  return messages.size() - kept.size();
}

}  // namespace llamarunner
