// Open files. A call that fails sets errno.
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
  // It has no name and we cannot have written it, as when a sandbox's host was given bytes.
  bool isLent;
  bool hasName;
};

// Keeps a file open for reading, whatever becomes of the descriptor that it was made from.
class OpenFile {
 public:
  explicit OpenFile(int descriptor);
  ~OpenFile();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  bool isOpen() const { return reader_ >= 0; }
  int descriptor() const { return descriptor_; }
  FileStatus status() const;
  // It moves no position that anyone else uses.
  int64_t readAt(void* data, size_t size, int64_t position) const;

 private:
  int descriptor_;
  int reader_;  // the same, except on Windows, where every read moves the position
};

// Null where the engine can read only from real files. There llamarunner/_host/ gives models one.
FILE* openBytes(std::span<const uint8_t> bytes);

// Sole use of a file's position within this process, which is restored afterwards.
class PositionLease {
 public:
  using Key = std::tuple<int, uint64_t, uint64_t>;

  explicit PositionLease(const OpenFile& file);
  ~PositionLease();
  PositionLease(const PositionLease&) = delete;
  PositionLease& operator=(const PositionLease&) = delete;

 private:
  int descriptor_ = -1;
  Key key_;
  int64_t position_ = 0;
};

}  // namespace llamarunner
