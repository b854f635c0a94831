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

#ifdef __GLIBCXX__
#include <ext/stdio_filebuf.h>
#endif

#include "base/error.h"
#include "base/hash.h"

namespace llamarunner {
namespace {

constexpr std::string_view kDescriptorPath = "/dev/fd/";

FILE* openDescriptor(int descriptor, int64_t offset) {
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  FILE* file = copy < 0 ? nullptr : fdopen(copy, "rb");
  if (file) {
    fseeko(file, offset, SEEK_SET);
  } else if (copy >= 0) {
    close(copy);
  }
  return file;
}

// Sole use of a file's position within this process, which is restored afterwards.
class PositionLease {
 public:
  explicit PositionLease(int descriptor) : descriptor_(descriptor) {
    struct stat status{};
    fstat(descriptor, &status);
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
}

Source::~Source() {
  for (const int descriptor : descriptors_) close(descriptor);
}

size_t Source::size(size_t part) const {
  if (!isMappable()) return bytes_.size();
  struct stat status{};
  fstat(descriptors_[part], &status);
  return std::max<int64_t>(0, status.st_size - (part == 0 ? offset_ : 0));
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
}

void Source::withPath(const std::function<void(const char*)>& use) const {
  if (!isMappable()) throw modelError(name_ + " has to be a file on this system");
  const PositionLease lease(descriptors_[0]);
  const std::string suffix = offset_ == 0 ? "" : "+" + std::to_string(offset_);
  use((std::string(kDescriptorPath) + std::to_string(descriptors_[0]) + suffix).c_str());
}

void Source::withPartPaths(const std::function<void(std::vector<const char*>)>& use) const {
  const PositionLease lease(descriptors_[0]);
  std::vector<std::string> paths(descriptors_.size());
  std::vector<const char*> pointers(descriptors_.size());
  for (size_t part = 0; part < paths.size(); ++part) {
    paths[part] = std::string(kDescriptorPath) + std::to_string(descriptors_[part]);
    pointers[part] = paths[part].c_str();
  }
  use(pointers);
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

#ifdef __linux__
// The engine takes a split model and a projector only as paths, and a confined process can open
// none. The linker sends the engine's opens here (--wrap), where /dev/fd/N, or /dev/fd/N+OFFSET, is
// served without touching the file system. NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" FILE* __real_ggml_fopen(const char* path, const char* mode);
extern "C" FILE* __wrap_ggml_fopen(const char* path, const char* mode) {
  using llamarunner::kDescriptorPath;
  if (!std::string_view(path).starts_with(kDescriptorPath) || mode[0] != 'r') {
    return __real_ggml_fopen(path, mode);
  }
  char* rest = nullptr;
  const long descriptor = std::strtol(path + kDescriptorPath.size(), &rest, 10);
  return llamarunner::openDescriptor(static_cast<int>(descriptor), std::strtoll(rest, nullptr, 10));
}

#ifdef __GLIBCXX__
// std::filebuf::open. The engine seeks from the start of the file, so the offset plays no part.
#define FILEBUF_OPEN "_ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode"
std::filebuf* openFileBuffer(std::filebuf* buffer, const char* path,
                             std::ios::openmode mode) __asm__("__real_" FILEBUF_OPEN);
std::filebuf* serveFileBuffer(std::filebuf* buffer, const char* path,
                              std::ios::openmode mode) __asm__("__wrap_" FILEBUF_OPEN);
std::filebuf* serveFileBuffer(std::filebuf* buffer, const char* path, std::ios::openmode mode) {
  using llamarunner::kDescriptorPath;
  if (!std::string_view(path).starts_with(kDescriptorPath) || (mode & std::ios::out) != 0) {
    return openFileBuffer(buffer, path, mode);
  }
  const long descriptor = std::strtol(path + kDescriptorPath.size(), nullptr, 10);
  __gnu_cxx::stdio_filebuf<char> opened(fcntl(static_cast<int>(descriptor), F_DUPFD_CLOEXEC, 0),
                                        mode);
  buffer->swap(opened);
  return buffer->is_open() ? buffer : nullptr;
}
#endif
// NOLINTEND(bugprone-reserved-identifier)
#endif
