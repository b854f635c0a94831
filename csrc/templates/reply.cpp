#include "templates/reply.h"

#include <utility>

#include "base/error.h"
#include "base/random_id.h"
#include "base/utf8.h"
#include "templates/arguments.h"
#include "templates/engine_types.h"

namespace llamarunner {
namespace {

using Tags = common_chat_peg_builder;

// Mistral's templates refuse ids of any other length.
constexpr size_t kCallIdLength = 9;
// `shorten` keeps this many bytes at each end of a passage, which is more than any delimiter.
constexpr size_t kKeptEnds = 96;
constexpr size_t kMostRecoveries = 8;

bool isBlank(std::string_view text) {
  return text.find_first_not_of(" \t\r\n") == std::string::npos;
}

common_chat_input tailOf(const common_chat_input& input, size_t start) {
  common_chat_input tail;
  tail.text = input.text.substr(start);
  tail.tokens.assign(input.tokens.begin() + static_cast<ptrdiff_t>(start), input.tokens.end());
  return tail;
}

struct Parse {
  Parse(const common_peg_arena& parser, const common_chat_input& input, bool isWhole)
      : context(input.text, input.tokens,
                isWhole ? COMMON_PEG_PARSE_FLAG_LENIENT | COMMON_PEG_PARSE_FLAG_COMPLETE
                        : COMMON_PEG_PARSE_FLAG_LENIENT),
        result(parser.parse(context)) {}

  // Visits every node, including those of alternatives that the parser abandoned.
  template <class Visit>
  void forEachTried(const Visit& visit) const {
    for (size_t id = 0; id < context.ast.size(); ++id) visit(context.ast.get(id));
  }

  common_peg_parse_context context;
  common_peg_parse_result result;
};

class Splitter final : public ChatReply {
 public:
  Splitter(const Vocabulary& vocabulary, std::shared_ptr<const ReplyFormat> format,
           std::shared_ptr<const GrammarRules> rules);

  bool hasToolCalls() const override { return calls_ > 0; }
  bool hasContent() const override { return hasContent_ || isAllContent_; }
  bool isAllContent() const { return isAllContent_; }
  void read(std::string_view text, const Tokens& tokens, bool isWhole, ReplyParts& parts) override;

 private:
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
  size_t sentUntil_;         // where the last content or reasoning ended in `raw_`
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

Splitter::Splitter(const Vocabulary& vocabulary, std::shared_ptr<const ReplyFormat> format,
                   std::shared_ptr<const GrammarRules> rules)
    : vocabulary_(vocabulary),
      format_(std::move(format)),
      rules_(std::move(rules)),
      parser_(format_->parser.get()),
      raw_(common_chat_input_tokenize(vocabulary.get(), format_->prefill)),
      sentUntil_(raw_.size()),
      reasoning_(format_->reasoning) {
  reasoning_.follow(format_->prefill);
}

void Splitter::read(std::string_view text, const Tokens& tokens, bool isWhole, ReplyParts& parts) {
  if (isAllContent_) {
    parts.content += text;
    return;
  }
  reasoning_.follow(text);
  if (!reasoning_.isReasoning()) thoughts_.clear();
  if (reasoning_.isReasoning() && !format_->callStarts.empty()) thoughts_ += text;
  // The parser tells a marker token from text that only spells it.
  common_chat_input& input = reader_ ? arguments_ : raw_;
  for (const Token token : tokens) {
    const std::string& piece = vocabulary_.piece(token);
    if (!text.starts_with(piece)) continue;
    input.append(piece, token);
    text.remove_prefix(piece.size());
  }
  input.append(common_chat_input(std::string(text)));
  split(isWhole, parts);
  if (isWhole && !thoughts_.empty() && !hasToolCalls()) recoverCalls(parts);
}

void Splitter::split(bool isWhole, ReplyParts& parts) {
  while (!reader_ || readArguments(isWhole, parts)) {
    const Parse parse(*parser_, raw_, isWhole);
    if (const auto call = findCall(parse, isWhole)) {
      beginCall(*call, parts);
      continue;
    }
    if (format_->hasSchema && !hasToolCalls() && beginAnswer(parse, isWhole, parts)) return;
    if (parse.result.fail() && format_->answerParser && parser_ != format_->answerParser.get() &&
        !hasToolCalls()) {
      parser_ = format_->answerParser.get();
      continue;
    }
    send(parse, parts);
    if (parse.result.fail() && passBrace(parts)) continue;
    // Text that fits no part of the format is still the model's answer.
    const bool isLeftOver =
        isWhole && (parse.result.success() ? parse.result.end < raw_.size() : hasContent_);
    isAllContent_ = !hasToolCalls() && (parse.result.fail() || isLeftOver);
    if (isAllContent_) parts.content += unsentText();
    if (isWhole && hasToolCalls() && parse.result.fail())
      parts.content += raw_.text.substr(std::max(lastCall_, sentUntil_));
    return shorten();
  }
}

// Where a call is bare JSON, a brace that starts none is text, and a call may still follow it.
bool Splitter::passBrace(ReplyParts& parts) {
  if (!format_->hasBareCalls || hasToolCalls()) return false;
  const size_t brace = raw_.text.find('{', sentUntil_);
  if (brace == std::string::npos) return false;
  parts.content += raw_.text.substr(sentUntil_, brace + 1 - sentUntil_);
  hasContent_ = true;
  raw_.text[brace] = '~';
  sentUntil_ = brace + 1;
  return true;
}

// Returns whether the arguments have ended.
bool Splitter::readArguments(bool isWhole, ReplyParts& parts) {
  // NOLINTBEGIN(bugprone-unchecked-optional-access): only called with a reader
  const std::string json = reader_->read(arguments_.text, isWhole);
  const std::optional<size_t> length = reader_->length();
  // NOLINTEND(bugprone-unchecked-optional-access)
  const auto index = static_cast<int32_t>(calls_ - 1);
  if (!json.empty()) {
    if (parts.toolCalls.empty() || parts.toolCalls.back().index != index)
      parts.toolCalls.emplace_back().index = index;
    parts.toolCalls.back().arguments += json;
  }
  if (!length) return false;
  raw_.append(tailOf(arguments_, *length));
  reader_.reset();
  return true;
}

std::optional<Splitter::Call> Splitter::findCall(const Parse& parse, bool isWhole) const {
  const std::string_view text = raw_.text;
  const std::string prefix = argumentsRule(0).substr(0, argumentsRule(0).size() - 1);
  std::optional<Call> first;
  std::string id;
  parse.forEachTried([&](const common_peg_ast_node& node) {
    if (node.start <= lastCall_ || (first && first->start <= node.start)) return;
    if (node.tag == Tags::TOOL_ID) id = node.text;
    if (!node.tag.starts_with(prefix) || isBlank(text.substr(lastCall_, node.start - lastCall_)))
      return;
    if (node.start < text.size() || isWhole)
      first = Call{std::stoul(node.tag.substr(prefix.size())), node.start, id};
  });
  return first;
}

void Splitter::beginCall(const Call& call, ReplyParts& parts) {
  arguments_ = cutFrom(call.start, parts);
  lastCall_ = call.start;
  reader_.emplace(rules_, call.tool);
  ToolCallDelta& delta = parts.toolCalls.emplace_back();
  delta.index = static_cast<int32_t>(calls_++);
  // Kimi's ids name the function, and its template relies on that. Others are made up.
  delta.id = call.id.starts_with("functions.") ? call.id : randomId(kCallIdLength);
  delta.name = format_->toolNames[call.tool];
}

bool Splitter::beginAnswer(const Parse& parse, bool isWhole, ReplyParts& parts) {
  const common_peg_arena* parser = format_->answerParser ? format_->answerParser.get() : parser_;
  // It is an answer once it can no longer be a call.
  bool isText = isWhole || parser == parser_;
  parse.forEachTried([&](const common_peg_ast_node& node) {
    isText |= node.tag == Tags::CONTENT && node.end > sentUntil_ && !isBlank(node.text);
  });
  if (!isText) return false;
  // Where a fence may come first, the parser also tries it as the answer's start.
  std::optional<size_t> start;
  Parse(*parser, raw_, isWhole).forEachTried([&](const common_peg_ast_node& node) {
    if (node.tag == kAnswerRule && node.start < raw_.size())
      start = std::max({node.start, sentUntil_, start.value_or(0)});
  });
  if (!start) return false;
  parser_ = parser;
  parts.content += cutFrom(*start, parts).text;
  return isAllContent_ = true;
}

// Removes and returns the text from `start` on, and sends what comes before it.
common_chat_input Splitter::cutFrom(size_t start, ReplyParts& parts) {
  common_chat_input tail = tailOf(raw_, start);
  raw_.truncate(start);
  send(Parse(*parser_, raw_, false), parts);
  return tail;
}

void Splitter::send(const Parse& parse, ReplyParts& parts) {
  parse.context.ast.visit(parse.result, [&](const common_peg_ast_node& node) {
    const bool isReasoning = node.tag == Tags::REASONING;
    // Callers parse any content under a schema as its JSON.
    const bool isContent = node.tag == Tags::CONTENT && !format_->hasSchema;
    if ((!isReasoning && !isContent) || node.end <= sentUntil_) return;
    const size_t start = std::max(node.start, sentUntil_);
    const std::string_view text = std::string_view(raw_.text).substr(start, node.end - start);
    if (isReasoning && !hasReasoned_ && isBlank(node.text)) return;
    (isReasoning ? parts.reasoning : parts.content) += text;
    (isReasoning ? hasReasoned_ : hasContent_) |= !text.empty();
    passageStart_ = node.start;
    sentUntil_ = node.end;
  });
}

void Splitter::shorten() {
  // Characters that no delimiter holds, so that the two ends cannot join into one.
  constexpr std::string_view kSeam = "~~";
  if (passageStart_ == 0 || passageStart_ < lastCall_ ||
      sentUntil_ < passageStart_ + (4 * kKeptEnds))
    return;
  const size_t start = characterStart(raw_.text, passageStart_ + kKeptEnds);
  const size_t end = characterStart(raw_.text, sentUntil_ - kKeptEnds);
  const common_chat_input tail = tailOf(raw_, end);
  raw_.truncate(start);
  raw_.append(common_chat_input(std::string(kSeam)));
  raw_.append(tail);
  sentUntil_ -= end - start - kSeam.size();
}

std::string Splitter::unsentText() const {
  size_t start = sentUntil_;
  for (const std::string& tag : reasoning_.ends()) {
    const size_t at = hasContent_ ? std::string::npos : raw_.text.find(tag, start);
    if (at == std::string::npos) continue;
    start = std::min(raw_.text.find_first_not_of(" \n", at + tag.size()), raw_.size());
    break;
  }
  return raw_.text.substr(start);
}

// A model may write whole calls without closing its thoughts, and end. They must still be valid.
void Splitter::recoverCalls(ReplyParts& parts) {
  std::set<size_t> starts;
  for (const std::string& word : format_->callStarts) {
    for (size_t at = 0; (at = thoughts_.find(word, at)) != std::string::npos; ++at)
      starts.insert(at);
  }
  while (starts.size() > kMostRecoveries) starts.erase(starts.begin());
  for (const size_t start : starts) {
    Splitter closed(vocabulary_, format_, rules_);
    const std::string opening = closed.reasoning_.isReasoning() ? "" : reasoning_.start();
    const std::string text = opening + "\n" + reasoning_.ends()[0] + thoughts_.substr(start);
    closed.raw_.append(common_chat_input_tokenize(vocabulary_.get(), text));
    ReplyParts found;
    try {
      closed.split(true, found);
    } catch (const Error&) {
      continue;
    }
    const Parse whole(*closed.parser_, closed.raw_, true);
    const bool isAll = whole.result.success() && whole.result.end == closed.raw_.size();
    if (!closed.hasToolCalls() || !isAll || !isBlank(found.content)) continue;
    calls_ = closed.calls_;
    parts.toolCalls = std::move(found.toolCalls);
    return;
  }
}

}  // namespace

std::unique_ptr<ChatReply> ChatReply::make(const Vocabulary& vocabulary,
                                           std::shared_ptr<const ReplyFormat> format,
                                           std::shared_ptr<const GrammarRules> rules) {
  return std::make_unique<Splitter>(vocabulary, std::move(format), std::move(rules));
}

bool ChatReply::wrapsContent(const Vocabulary& vocabulary,
                             std::shared_ptr<const ReplyFormat> format) {
  Splitter reply(vocabulary, std::move(format), nullptr);
  ReplyParts parts;
  reply.read("Hello", {}, false, parts);
  return reply.isAllContent() || parts.content != "Hello";
}

}  // namespace llamarunner
