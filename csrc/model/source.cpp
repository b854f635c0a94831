#include "model/source.h"

#include <cerrno>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "base/hash.h"
#include "base/large_buffer.h"
#include "os/descriptor_path.h"

namespace llamarunner {

Source::Source(std::string name, const std::vector<int>& descriptors, int64_t offset)
    : name_(std::move(name)), offset_(offset) {
  for (const int descriptor : descriptors) {
    if (!files_.emplace_back(descriptor).isOpen())
      throw modelError(name_ + ": " + std::strerror(errno));
  }
  stamp_ = stamp();
}

bool Source::isHeldElsewhere() const { return isMappable() && files_[0].status().isLent; }

bool Source::isOnlyInMemory() const {
  return !isMappable() || (!files_[0].status().hasName && !isHeldElsewhere());
}

std::vector<int64_t> Source::stamp() const {
  std::vector<int64_t> facts;
  for (const OpenFile& file : files_) {
    const FileStatus status = file.status();
    facts.insert(facts.end(), {status.size, status.writtenNs});
  }
  return facts;
}

int64_t Source::statusTime() const {
  int64_t latest = 0;
  for (const OpenFile& file : files_) latest = std::max(latest, file.status().changedNs);
  return latest;
}

void Source::requireUnwritten() const {
  if (wasWritten()) throw modelError(name_ + " changed while it was being read; load it again");
}

size_t Source::size(size_t part) const {
  if (!isMappable()) return bytes_.size();
  return std::max<int64_t>(0, files_[part].status().size - (part == 0 ? offset_ : 0));
}

Bytes Source::read(size_t position, size_t count, size_t part) const {
  position = std::min(position, size(part));
  Bytes result;
  resizeLarge(result, std::min(count, size(part) - position));
  if (!isMappable()) {
    std::copy_n(bytes_.data() + position, result.size(), result.data());
    return result;
  }
  const int64_t start = static_cast<int64_t>(position) + (part == 0 ? offset_ : 0);
  for (size_t done = 0; done < result.size();) {
    const int64_t got = files_[part].readAt(result.data() + done, result.size() - done,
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
  if (isMappable()) lease.emplace(files_[0]);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      isMappable() ? openDescriptor(files_[0].descriptor(), offset_) : openBytes(bytes_),
      std::fclose);
  if (!file) throw modelError(name_ + ": cannot be read: " + std::strerror(errno));
  use(file.get());
  requireUnwritten();
}

void Source::withPath(const std::function<void(const char*)>& use) const {
  if (!isMappable()) throw modelError(name_ + " has to be a file on this system");
  const PositionLease lease(files_[0]);
  use(descriptorPath(files_[0].descriptor(), offset_).c_str());
  requireUnwritten();
}

void Source::withPartPaths(const std::function<void(std::vector<const char*>)>& use) const {
  const PositionLease lease(files_[0]);
  std::vector<std::string> paths(files_.size());
  std::vector<const char*> pointers(files_.size());
  for (size_t part = 0; part < paths.size(); ++part) {
    paths[part] = descriptorPath(files_[part].descriptor(), 0);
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
