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
  explicit InCacheScope(CacheScope scope) : outer_(std::exchange(own(), std::move(scope))) {}
  ~InCacheScope() { own() = std::move(outer_); }
  InCacheScope(const InCacheScope&) = delete;
  InCacheScope& operator=(const InCacheScope&) = delete;

  static std::string keyFor(std::string_view content) { return (own() + ':').append(content); }

 private:
  // MinGW cannot link an inline thread_local member that has a constructor.
  static CacheScope& own() {
    thread_local CacheScope scope;
    return scope;
  }

  CacheScope outer_;
};

}  // namespace llamarunner
