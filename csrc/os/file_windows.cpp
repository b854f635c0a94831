#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <cerrno>

#include "os/descriptor_path.h"
#include "os/file.h"

namespace llamarunner {
namespace {

HANDLE handleOf(int descriptor) { return reinterpret_cast<HANDLE>(_get_osfhandle(descriptor)); }

int64_t unixNanoseconds(LARGE_INTEGER time) {
  constexpr int64_t kTicksBefore1970 = 116'444'736'000'000'000;
  return std::clamp<int64_t>(time.QuadPart - kTicksBefore1970, 0, INT64_MAX / 100) * 100;
}

// `_dup` would let child processes inherit it.
int duplicate(int descriptor) {
  HANDLE copy = nullptr;
  const HANDLE self = GetCurrentProcess();
  errno = EBADF;
  if (!DuplicateHandle(self, handleOf(descriptor), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
    return -1;
  const int result = _open_osfhandle(reinterpret_cast<intptr_t>(copy), _O_RDONLY | _O_NOINHERIT);
  if (result < 0) CloseHandle(copy);
  return result;
}

}  // namespace

// A temporary file can be reopened only while a duplicate of its first handle is open.
OpenFile::OpenFile(int descriptor)
    : descriptor_(duplicate(descriptor)),
      reader_(descriptor_ < 0 ? -1 : reopenDescriptor(descriptor_)) {}

OpenFile::~OpenFile() {
  for (const int descriptor : {reader_, descriptor_}) {
    if (descriptor >= 0) _close(descriptor);
  }
}

FileStatus OpenFile::status() const {
  BY_HANDLE_FILE_INFORMATION facts{};
  FILE_BASIC_INFO times{};
  GetFileInformationByHandle(handleOf(reader_), &facts);
  GetFileInformationByHandleEx(handleOf(reader_), FileBasicInfo, &times, sizeof times);
  return {.size = (int64_t{facts.nFileSizeHigh} << 32) + facts.nFileSizeLow,
          .writtenNs = unixNanoseconds(times.LastWriteTime),
          .changedNs = unixNanoseconds(times.ChangeTime),
          .isLent = false,
          .hasName = true};
}

int64_t OpenFile::readAt(void* data, size_t size, int64_t position) const {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(position);
  place.OffsetHigh = static_cast<DWORD>(position >> 32);
  DWORD count = 0;
  if (ReadFile(handleOf(reader_), data, std::min(size, size_t{1} << 30), &count, &place) ||
      GetLastError() == ERROR_HANDLE_EOF) {
    return count;
  }
  errno = EIO;
  return -1;
}

FILE* openBytes(std::span<const uint8_t> /*bytes*/) {
  errno = ENOTSUP;
  return nullptr;
}

// Each reader reopens the file, and so has a position of its own.
PositionLease::PositionLease(const OpenFile& /*file*/) {}
PositionLease::~PositionLease() = default;

}  // namespace llamarunner
