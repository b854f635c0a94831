// A *cache scope* names a group of callers. No cache serves one scope with what it learned from
// another, because the time that this saves would tell what the other had sent.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace llamarunner {

// Hexadecimal digits, or empty for callers that name no scope.
using CacheScope = std::string;

// While this lives, this thread's look-ups in a ContentCache use the given scope.
class InCacheScope {
 public:
  explicit InCacheScope(CacheScope scope) : outer_(std::exchange(current_, std::move(scope))) {}
  ~InCacheScope() { current_ = std::move(outer_); }
  InCacheScope(const InCacheScope&) = delete;
  InCacheScope& operator=(const InCacheScope&) = delete;

  static std::string keyFor(std::string_view content) { return (current_ + ':').append(content); }

 private:
  static inline thread_local CacheScope current_;
  CacheScope outer_;
};

}  // namespace llamarunner
