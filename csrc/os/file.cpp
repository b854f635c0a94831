#include "os/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <set>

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

FileStatus statusOf(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  const auto ns = [](timespec time) {
    return (int64_t{time.tv_sec} * 1'000'000'000) + time.tv_nsec;
  };
  return {status.st_size, ns(status.st_mtim), ns(status.st_ctim), status.st_nlink > 0};
}

bool isReadOnly(int descriptor) { return (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY; }
int duplicate(int descriptor) { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); }
void closeDescriptor(int descriptor) { close(descriptor); }

int64_t readAt(int descriptor, void* data, size_t size, int64_t position) {
  return pread(descriptor, data, size, position);
}

FILE* openBytes(std::span<const uint8_t> bytes) {
  return fmemopen(const_cast<uint8_t*>(bytes.data()), bytes.size(), "rb");
}

PositionLease::PositionLease(int descriptor) : descriptor_(descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  // With the pid in the key, a forked child does not wait for its parent's threads.
  key_ = {getpid(), status.st_dev, status.st_ino};
  std::unique_lock lock(leases().mutex);
  leases().released.wait(lock, [this] { return leases().held.insert(key_).second; });
  position_ = lseek(descriptor, 0, SEEK_CUR);
}

PositionLease::~PositionLease() {
  lseek(descriptor_, position_, SEEK_SET);
  const std::scoped_lock lock(leases().mutex);
  leases().held.erase(key_);
  leases().released.notify_all();
}

}  // namespace llamarunner
