#include "model/source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/hash.h"
#include "model/descriptor_path.h"

namespace llamarunner {
namespace {

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

struct stat statusOf(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return status;
}

// Sole use of a file's position within this process, which is restored afterwards.
class PositionLease {
 public:
  explicit PositionLease(int descriptor) : descriptor_(descriptor) {
    const struct stat status = statusOf(descriptor);
    // With the pid in the key, a forked child does not wait for its parent's threads.
    key_ = {getpid(), status.st_dev, status.st_ino};
    std::unique_lock lock(leases().mutex);
    leases().released.wait(lock, [this] { return leases().held.insert(key_).second; });
    position_ = lseek(descriptor, 0, SEEK_CUR);
  }

  ~PositionLease() {
    lseek(descriptor_, position_, SEEK_SET);
    const std::scoped_lock lock(leases().mutex);
    leases().held.erase(key_);
    leases().released.notify_all();
  }

  PositionLease(const PositionLease&) = delete;
  PositionLease& operator=(const PositionLease&) = delete;

 private:
  using Key = std::tuple<pid_t, dev_t, ino_t>;
  struct Leases {
    std::mutex mutex;
    std::condition_variable released;
    std::set<Key> held;
  };
  static Leases& leases() {
    static auto* all = new Leases;
    return *all;
  }

  int descriptor_;
  Key key_;
  off_t position_ = 0;
};

}  // namespace

Source::Source(std::string name, const std::vector<int>& descriptors, int64_t offset)
    : name_(std::move(name)), offset_(offset) {
  for (const int descriptor : descriptors) {
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
      const std::string reason = std::strerror(errno);
      for (const int kept : descriptors_) close(kept);
      throw modelError(name_ + ": " + reason);
    }
    descriptors_.push_back(copy);
  }
  stamp_ = stamp();
}

Source::~Source() {
  for (const int descriptor : descriptors_) close(descriptor);
}

// A file with no name, which we cannot have written.
bool Source::isHeldElsewhere() const {
  return isMappable() && statusOf(descriptors_[0]).st_nlink == 0 &&
         (fcntl(descriptors_[0], F_GETFL) & O_ACCMODE) == O_RDONLY;
}

bool Source::isOnlyInMemory() const {
  return !isMappable() || (statusOf(descriptors_[0]).st_nlink == 0 && !isHeldElsewhere());
}

std::vector<int64_t> Source::stamp() const {
  std::vector<int64_t> facts;
  for (const int descriptor : descriptors_) {
    const struct stat status = statusOf(descriptor);
    facts.insert(facts.end(), {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec});
  }
  return facts;
}

int64_t Source::statusTime() const {
  int64_t latest = 0;
  for (const int descriptor : descriptors_) {
    const timespec time = statusOf(descriptor).st_ctim;
    latest = std::max(latest, (int64_t{time.tv_sec} * 1'000'000'000) + time.tv_nsec);
  }
  return latest;
}

void Source::requireUnwritten() const {
  if (wasWritten()) throw modelError(name_ + " changed while it was being read; load it again");
}

size_t Source::size(size_t part) const {
  if (!isMappable()) return bytes_.size();
  return std::max<int64_t>(0, statusOf(descriptors_[part]).st_size - (part == 0 ? offset_ : 0));
}

Bytes Source::read(size_t position, size_t count, size_t part) const {
  position = std::min(position, size(part));
  Bytes result(std::min(count, size(part) - position));
  if (!isMappable()) {
    std::copy_n(bytes_.data() + position, result.size(), result.data());
    return result;
  }
  const int64_t start = static_cast<int64_t>(position) + (part == 0 ? offset_ : 0);
  for (size_t done = 0; done < result.size();) {
    const ssize_t got = pread(descriptors_[part], result.data() + done, result.size() - done,
                              start + static_cast<int64_t>(done));
    if (got <= 0) {
      throw modelError(name_ +
                       ": cannot be read: " + (got < 0 ? std::strerror(errno) : "it shrank"));
    }
    done += got;
  }
  return result;
}

void Source::withFile(const std::function<void(FILE*)>& use) const {
  std::optional<PositionLease> lease;
  if (isMappable()) lease.emplace(descriptors_[0]);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      isMappable() ? openDescriptor(descriptors_[0], offset_)
                   : fmemopen(const_cast<uint8_t*>(bytes_.data()), bytes_.size(), "rb"),
      std::fclose);
  if (!file) throw modelError(name_ + ": cannot be read: " + std::strerror(errno));
  use(file.get());
  requireUnwritten();
}

void Source::withPath(const std::function<void(const char*)>& use) const {
  if (!isMappable() || (offset_ != 0 && !kPathsHoldOffsets)) {
    throw modelError(name_ + " has to be a whole file on this system");
  }
  const PositionLease lease(descriptors_[0]);
  use(descriptorPath(descriptors_[0], offset_).c_str());
  requireUnwritten();
}

void Source::withPartPaths(const std::function<void(std::vector<const char*>)>& use) const {
  const PositionLease lease(descriptors_[0]);
  std::vector<std::string> paths(descriptors_.size());
  std::vector<const char*> pointers(descriptors_.size());
  for (size_t part = 0; part < paths.size(); ++part) {
    paths[part] = descriptorPath(descriptors_[part], 0);
    pointers[part] = paths[part].c_str();
  }
  use(pointers);
  requireUnwritten();
}

uint64_t Source::fingerprint() const {
  constexpr size_t kSamples = 256;
  constexpr size_t kSampleBytes = 4096;
  uint64_t hash = 0;
  for (size_t part = 0; part < partCount(); ++part) {
    const size_t total = size(part);
    hash ^= total;
    for (size_t sample = 0; sample < kSamples; ++sample) {
      hash = hashBytes(read(total / kSamples * sample, kSampleBytes, part), hash);
    }
  }
  return hash;
}

}  // namespace llamarunner
