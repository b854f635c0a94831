#include "chat/old_turns.h"

#include <algorithm>

#include "base/cancellation.h"
#include "base/error.h"

namespace llamarunner {
namespace {

using Messages = std::vector<ChatMessage>;

// Rough sizes. They only decide where the history may be cut, not whether it fits.
constexpr size_t kTokensAroundMessage = 4;
constexpr size_t kTokensOfMedia = 256;
constexpr size_t kBytesInToken = 4;

// An eighth of the context is kept for the reply.
constexpr size_t kReplyShare = 8;
// A cut may drop an extra eighth of the space for turns, so that the cached prefix lasts longer.
constexpr size_t kSlackShare = 8;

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

// Where each turn but the first starts: at a user message, unless it follows another or comes
// before a tool's result.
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

// The context, less the tools and first instructions, which no cut frees.
size_t spaceForTurns(const ChatStreamOptions& options, const Vocabulary& vocabulary, size_t nCtx) {
  size_t taken = 0;
  for (const ChatMessage& message : options.messages) {
    if (!isSystem(message) || taken >= nCtx) break;
    taken += roughTokens(message, vocabulary, nCtx);
  }
  for (const Tool& tool : options.tools) {
    const Function& function = tool.function;
    const size_t schema = function.parameters ? function.parameters->text.size() : 0;
    taken += (function.description.size() + schema) / kBytesInToken;
  }
  return nCtx - std::min(taken, nCtx);
}

// The messages that a prompt may start at, in order.
std::vector<size_t> cutsIn(const ChatStreamOptions& options, const Vocabulary& vocabulary,
                           size_t nCtx) {
  const Messages& messages = options.messages;
  const std::vector<size_t> starts = laterTurnStarts(messages);
  if (starts.empty()) return {0};
  std::vector<size_t> before(starts.back() + 1);  // the tokens that a cut there would drop
  for (size_t at = 0; at < starts.back(); ++at) {
    const ChatMessage& message = messages[at];
    before[at + 1] = before[at] + (isSystem(message) ? 0 : roughTokens(message, vocabulary, nCtx));
  }
  const size_t mostSlack = spaceForTurns(options, vocabulary, nCtx) / kSlackShare;
  std::vector<size_t> cuts{0};
  for (auto start = starts.begin(); start != starts.end();) {
    // Each cut drops one more turn than the last, plus any later turns that fit in the slack.
    const size_t most = before[*start] + std::min(mostSlack, before[cuts.back()]);
    start = std::find_if(start, starts.end(), [&](size_t later) { return before[later] > most; });
    cuts.push_back(*(start - 1));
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
  size_t replyRoom = nCtx / kReplyShare;
  if (options.maxGeneratedTokens >= 0)
    replyRoom = std::min<size_t>(replyRoom, options.maxGeneratedTokens);
  const Messages& messages = options.messages;
  const std::vector<size_t> cuts = cutsIn(options, vocabulary, nCtx);
  std::vector<size_t> kept;
  size_t lastTried = 0;
  const auto isTooLong = [&](size_t cut) {
    lastTried = cut;
    kept.clear();
    ChatStreamOptions shorter = options;
    shorter.messages.clear();
    for (size_t at = 0; at < messages.size(); ++at) {
      if (at < cut && !isSystem(messages[at])) continue;
      kept.push_back(at);
      shorter.messages.push_back(messages[at]);
    }
    try {
      return prepare(std::move(shorter)) + replyRoom > nCtx;
    } catch (const Error& error) {
      if (cut == cuts.back() || !error.isOverflow()) throw renumbered(error, kept);
      return true;
    }
  };
  // Most conversations fit whole, so that is tried before the search.
  if (isTooLong(cuts.front()) && cuts.size() > 1) {
    const size_t cut = *std::partition_point(cuts.begin() + 1, cuts.end() - 1, isTooLong);
    if (cut != lastTried) isTooLong(cut);
  }
  return messages.size() - kept.size();
}

}  // namespace llamarunner
