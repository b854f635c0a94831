#pragma once

#include <algorithm>
#include <optional>

#include "chat/history.h"
#include "internals/common_library.h"

namespace llamarunner {

// A copy of a history, with a unique word in place of each text and each call's arguments. Its
// prompt shows what a template leaves out, however the template changes or escapes real text.
class Skeleton {
 public:
  explicit Skeleton(const History& original) : history(original) {
    for (size_t at = 0; at < history.size(); ++at) {
      Message& message = history[at];
      if (!stripped(message.content).empty()) message.content = word(at);
      if (!message.reasoning.empty()) message.reasoning = "thought";
      for (auto& call : message.calls) call.arguments = R"({"a": ")" + word(at) + "\"}";
    }
  }

  // The index of the first message whose word is missing from the prompt.
  std::optional<size_t> firstMissing(const std::string& prompt) const {
    std::vector<bool> isShown(owners_.size());
    for (size_t at = 0; (at = prompt.find(kStart, at)) != std::string::npos;) {
      const size_t number = std::strtoul(&prompt[at += kStart.size()], nullptr, 10);
      if (number < isShown.size()) isShown[number] = true;
    }
    const size_t first = std::ranges::find(isShown, false) - isShown.begin();
    return first < owners_.size() ? std::optional(owners_[first]) : std::nullopt;
  }

  History history;

 private:
  // It has no letters, whose case a template might change.
  static constexpr std::string_view kStart = "73059_";

  std::string word(size_t message) {
    owners_.push_back(message);
    return std::string(kStart) + std::to_string(owners_.size() - 1) + "_";
  }

  std::vector<size_t> owners_;
};

}  // namespace llamarunner
