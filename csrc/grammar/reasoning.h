#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/utf8.h"

namespace llamarunner {

// Follows a reply, and tells by the template's tags whether it is in a model's reasoning.
class ReasoningTracker {
 public:
  ReasoningTracker() = default;
  // The first of `ends` is the one that a template itself writes.
  ReasoningTracker(std::string start, std::vector<std::string> ends)
      : start_(std::move(start)), ends_(std::move(ends)) {}

  bool isReasoning() const { return isReasoning_; }
  const std::string& start() const { return start_; }
  const std::vector<std::string>& ends() const { return ends_; }
  bool isInCharacter() const { return unfinishedTail(recent_) > 0; }

  void follow(std::string_view text) {
    if (start_.empty() || ends_.empty()) return;
    for (const char byte : text) {
      recent_ += byte;
      const auto isLast = [&](const std::string& tag) { return recent_.ends_with(tag); };
      isReasoning_ = isReasoning_ ? std::ranges::none_of(ends_, isLast) : isLast(start_);
    }
    constexpr size_t kLongestTag = 256;
    recent_.erase(0, recent_.size() - std::min(recent_.size(), kLongestTag));
  }

 private:
  std::string start_;
  std::vector<std::string> ends_;
  std::string recent_;
  bool isReasoning_ = false;
};

}  // namespace llamarunner
