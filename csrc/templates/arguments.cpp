#include "templates/arguments.h"

#include "base/error.h"
#include "base/utf8.h"

namespace llamarunner {

ArgumentReader::ArgumentReader(const std::shared_ptr<const GrammarRules>& rules, size_t tool)
    : table_(rules, "tools"), readings_(table_, rules->schemas.at(tool), true) {
  if (auto json = readings_.finished()) ending_ = {0, std::move(*json)};
}

std::string ArgumentReader::end() {
  if (!ending_) throw engineError("the model wrote a call that does not fit its tool's schema");
  length_ = ending_->length;
  return ending_->json;
}

std::string ArgumentReader::read(std::string_view text, bool isAll) {
  // JSON that the readings may already hold for a next argument, before any text of it has come.
  constexpr std::string_view kNextKey = ", \"";
  // A closing tag inside a string is its end if the call's own tag comes this soon after.
  constexpr size_t kLongestTag = 32;
  std::string json;
  for (std::string_view rest = text.substr(read_); !rest.empty();) {
    table_.renew();
    readings_ = readings_.after(table_, takeCharacter(rest));
    read_ = text.size() - rest.size();
    if (readings_.isEmpty()) return json + end();
    if (auto whole = readings_.finished()) ending_ = {read_, std::move(*whole)};
    std::string agreed = readings_.agreed();
    if (ending_ && agreed.size() >= ending_->json.size() + kNextKey.size() &&
        (ending_->json == "}" || read_ > ending_->length + kLongestTag))
      ending_.reset();
    if (ending_) {
      agreed.erase(std::ranges::mismatch(agreed, ending_->json).in1, agreed.end());
      ending_->json.erase(0, agreed.size());
    }
    readings_.dropStart(agreed.size());
    json += agreed;
    if (table_.isCrowded()) {
      Stacks stacks = readings_.stacks();
      table_.keepOnly(stacks);
      readings_.renumber(stacks);
    }
  }
  return isAll ? json + end() : json;
}

}  // namespace llamarunner
