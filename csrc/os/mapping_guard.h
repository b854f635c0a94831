// Reading a mapped file's page raises SIGBUS if the file has shrunk, as it does under `cp`, or if
// its disk has failed. Under a guard the reader sees zeros instead, and the guard tells of it.
//
// The first guard installs a handler, which passes every other SIGBUS to the one before it.
#pragma once

#include <cstddef>
#include <span>

namespace llamarunner {

class MappingGuard {
 public:
  // Guards all that this thread reads, for use while the mapping's address is not yet known.
  MappingGuard();
  // Guards this memory on every thread.
  explicit MappingGuard(std::span<const std::byte> memory);
  ~MappingGuard();
  MappingGuard(const MappingGuard&) = delete;
  MappingGuard& operator=(const MappingGuard&) = delete;

  bool hasFaulted() const;

  struct Entry;

 private:
  Entry& entry_;
};

}  // namespace llamarunner
