#pragma once

#include <cstdio>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/types.h"
#include "os/file.h"

namespace llamarunner {

// Binary input: a model, an adapter or a saved state. It never opens a path.
class Source : public std::enable_shared_from_this<Source> {
 public:
  Source() = default;
  // Keeps duplicates of the descriptors. The data starts at `offset` of the first; any others are
  // the later parts of a split model.
  Source(std::string name, const std::vector<int>& descriptors, int64_t offset);
  Source(std::string name, Bytes bytes) : name_(std::move(name)), bytes_(std::move(bytes)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  const std::string& name() const { return name_; }
  bool isMappable() const { return !files_.empty(); }
  // In memory that stays whether or not we keep it, as when a sandbox's host was given bytes.
  bool isHeldElsewhere() const;
  // In memory that stays for as long as we keep it.
  bool isOnlyInMemory() const;
  // Whether a file's size or modification time has changed since this was made.
  bool wasWritten() const { return stamp() != stamp_; }
  // It changes with every write, and with a file's name, links or permissions.
  int64_t statusTime() const;
  size_t partCount() const { return std::max<size_t>(files_.size(), 1); }
  size_t size(size_t part = 0) const;
  // Shorter than `count` at the end of the data.
  Bytes read(size_t position, size_t count, size_t part = 0) const;

  // The engine reads through a FILE, which moves the position that we share with the caller's
  // file. These take turns at it, and put it back. They throw if the file is written meanwhile.
  void withFile(const std::function<void(FILE*)>& use) const;
  void withPath(const std::function<void(const char*)>& use) const;
  void withPartPaths(const std::function<void(std::vector<const char*>)>& use) const;

  // A hash of the sizes and of evenly spaced samples. Saved states hold it, so it can never change.
  uint64_t fingerprint() const;

 private:
  std::vector<int64_t> stamp() const;
  void requireUnwritten() const;

  std::string name_;
  std::deque<OpenFile> files_;
  int64_t offset_ = 0;
  Bytes bytes_;
  std::vector<int64_t> stamp_;
};

}  // namespace llamarunner
