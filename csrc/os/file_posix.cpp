#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>

#include "os/descriptor_path.h"
#include "os/file.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace llamarunner {
namespace {

struct Leases {
  std::mutex mutex;
  std::condition_variable released;
  std::set<PositionLease::Key> held;
};

Leases& leases() {
  static auto* all = new Leases;
  return *all;
}

}  // namespace

OpenFile::OpenFile(int descriptor)
    : descriptor_(reopenDescriptor(descriptor)), reader_(descriptor_) {}

OpenFile::~OpenFile() {
  if (isOpen()) close(descriptor_);
}

FileStatus OpenFile::status() const {
  struct stat status{};
  fstat(descriptor_, &status);
  const auto ns = [](timespec time) {
    return (int64_t{time.tv_sec} * 1'000'000'000) + time.tv_nsec;
  };
  const bool hasName = status.st_nlink > 0;
  return {.size = status.st_size,
          .writtenNs = ns(status.st_mtim),
          .changedNs = ns(status.st_ctim),
          .isLent = !hasName && (fcntl(descriptor_, F_GETFL) & O_ACCMODE) == O_RDONLY,
          .hasName = hasName};
}

int64_t OpenFile::readAt(void* data, size_t size, int64_t position) const {
  // macOS refuses to read 2 GiB at once.
  return pread(reader_, data, std::min(size, size_t{1} << 30), position);
}

FILE* openBytes(std::span<const uint8_t> bytes) {
  return fmemopen(const_cast<uint8_t*>(bytes.data()), bytes.size(), "rb");
}

PositionLease::PositionLease(const OpenFile& file) : descriptor_(file.descriptor()) {
  struct stat status{};
  fstat(descriptor_, &status);
  // With the pid in the key, a forked child does not wait for its parent's threads.
  key_ = {getpid(), status.st_dev, status.st_ino};
  std::unique_lock lock(leases().mutex);
  leases().released.wait(lock, [this] { return leases().held.insert(key_).second; });
  position_ = lseek(descriptor_, 0, SEEK_CUR);
}

PositionLease::~PositionLease() {
  lseek(descriptor_, position_, SEEK_SET);
  const std::scoped_lock lock(leases().mutex);
  leases().held.erase(key_);
  leases().released.notify_all();
}

}  // namespace llamarunner
