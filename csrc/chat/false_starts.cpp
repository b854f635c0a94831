#include "chat/false_starts.h"

#include <algorithm>
#include <array>

#include "chat/generic_tools.h"

namespace llamarunner {
namespace {

using Remedy = FalseStart::Remedy;

// Models know these from other formats.
constexpr std::array kStrayTags{"<tool_response", "</tool_response", "</tool_call"};
// What SmolLM2 was trained to say in place of an empty list.
constexpr const char* kStockRefusal = "The query cannot be answered";

void add(FalseStarts& starts, std::string text, Remedy remedy, bool isOnlyFirst) {
  starts.all.push_back({withoutBlanks(std::move(text)), remedy, isOnlyFirst});
}

// A reply that starts with a tool's name, written as in a call, can be nothing else.
void addUntaggedCalls(const std::vector<std::string>& names, FalseStarts& starts) {
  for (const char* fence : {"", "```", "```json", "```tool_call", "```tool_code"}) {
    for (const std::string& name : names) {
      for (const std::string& call : {R"({"name": ")" + name + '"', name + "("}) {
        add(starts, fence + call, Remedy::Call, true);
        add(starts, fence + ("[" + call), Remedy::Call, true);
      }
    }
  }
  // The smallest models write a list of bare names.
  for (const char* start : {"[", "['", "[[\""}) {
    for (const std::string& name : names) add(starts, start + name, Remedy::Call, true);
  }
}

}  // namespace

std::string withoutBlanks(std::string text) {
  std::erase_if(text, [](char each) { return std::string_view(" \t\r\n").find(each) < 4; });
  return text;
}

std::vector<std::string> CallSplitter::follow(std::string_view text,
                                              const std::vector<std::string>& openings) {
  constexpr size_t kLongestOpening = 64;
  std::vector<std::string> calls;
  for (const char byte : text) {
    if (!hasBegun_) {
      const auto opens = [&](const std::string& tag) { return text_.ends_with(tag + "["); };
      hasBegun_ = byte == '{' && std::ranges::any_of(openings, opens);
      text_.erase(0, text_.size() - std::min(text_.size(), kLongestOpening));
    }
    if (hasBegun_ && depth_ == 0) text_.clear();
    text_ += byte;
    if (!hasBegun_) continue;
    if (byte == '"' && !isEscaped_) isInString_ = !isInString_;
    isEscaped_ = byte == '\\' && !isEscaped_;
    if (isInString_) continue;
    hasEnded_ |= byte == ']' && depth_ == 0;
    if (byte == '{') ++depth_;
    if (byte != '}' || depth_ == 0) continue;
    if (--depth_ == 0) calls.push_back(text_);
  }
  return calls;
}

FalseStarts falseStartsOf(const CallContext& context) {
  FalseStarts starts{.callOpenings = context.callOpenings, .endsLoops = context.isGeneric};
  if (!context.mayDecline) return starts;
  for (const std::string& opening : context.callOpenings) {
    // Some models' own formats put a tag after the opening, so only a closing tag means no call.
    for (const char* nothing : {"[]", context.isGeneric ? "<" : "</"})
      add(starts, opening + nothing, Remedy::Answer, context.hasSchema);
  }
  // Under a schema, the grammar allows no other false start.
  if (!context.isGeneric || context.hasSchema) return starts;
  add(starts, "[]", Remedy::Answer, true);
  add(starts, kStockRefusal, Remedy::Answer, true);
  std::vector<std::string> names = context.toolNames;
  names.emplace_back(kExampleName);  // small models copy it
  addUntaggedCalls(names, starts);
  // A list like that of calls, which names no tool. After a result, it is likelier to be data.
  if (!context.followsResult) starts.all.push_back({R"([{"name":")", Remedy::Answer, true, true});
  // A model that has its results is about to echo them. Any other means to call.
  for (const char* tag : {"<tool_r", "<tool>", "<tools>", "<function"})
    add(starts, tag, context.followsResult ? Remedy::ChooseAgain : Remedy::Call, true);
  for (const char* tag : kStrayTags) add(starts, tag, Remedy::ChooseAgain, false);
  return starts;
}

FalseStarts falseStartsWithoutCalls(std::vector<std::string> callOpenings) {
  FalseStarts starts;
  callOpenings.push_back(CallStyle().start);
  callOpenings.insert(callOpenings.end(), kStrayTags.begin(), kStrayTags.end());
  for (const std::string& tag : callOpenings) add(starts, tag, Remedy::ChooseAgain, false);
  return starts;
}

}  // namespace llamarunner
