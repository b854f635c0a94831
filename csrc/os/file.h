// Open files, by their descriptors. A call that fails sets errno.
#pragma once

#include <cstdint>
#include <cstdio>
#include <span>
#include <tuple>

namespace llamarunner {

struct FileStatus {
  int64_t size;
  int64_t writtenNs;
  int64_t changedNs;  // also by a new name, link or mode
  bool hasName;
};

FileStatus statusOf(int descriptor);
bool isReadOnly(int descriptor);
int duplicate(int descriptor);
void closeDescriptor(int descriptor);
int64_t readAt(int descriptor, void* data, size_t size, int64_t position);
FILE* openBytes(std::span<const uint8_t> bytes);

// Sole use of a file's position within this process, which is restored afterwards.
class PositionLease {
 public:
  using Key = std::tuple<int, uint64_t, uint64_t>;

  explicit PositionLease(int descriptor);
  ~PositionLease();
  PositionLease(const PositionLease&) = delete;
  PositionLease& operator=(const PositionLease&) = delete;

 private:
  int descriptor_;
  Key key_;
  int64_t position_;
};

}  // namespace llamarunner
