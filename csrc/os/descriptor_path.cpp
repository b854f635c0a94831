// A portable build also compiles this into ggml's shared library, which is C++17.
#include "descriptor_path.h"

#include <fcntl.h>
#include <ggml.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <optional>
#include <string_view>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#endif

#ifdef __GLIBCXX__
#include <ext/stdio_filebuf.h>
#endif

namespace llamarunner {
namespace {

constexpr std::string_view kPrefix = "/dev/fd/";

struct Place {
  int descriptor;
  int64_t offset;
};

std::optional<Place> placeNamedBy(const char* path) {
  if (std::string_view(path).substr(0, kPrefix.size()) != kPrefix) return std::nullopt;
  char* rest = nullptr;
  const long descriptor = std::strtol(path + kPrefix.size(), &rest, 10);
  return Place{static_cast<int>(descriptor), std::strtoll(rest, nullptr, 10)};
}

}  // namespace

std::string descriptorPath(int descriptor, int64_t offset) {
  const std::string suffix = offset == 0 ? "" : "+" + std::to_string(offset);
  return std::string(kPrefix) + std::to_string(descriptor) + suffix;
}

int reopenDescriptor(int descriptor) {
#ifdef _WIN32
  const HANDLE file = ReOpenFile(reinterpret_cast<HANDLE>(_get_osfhandle(descriptor)), GENERIC_READ,
                                 FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, 0);
  if (file == INVALID_HANDLE_VALUE) {
    errno = EACCES;
    return -1;
  }
  const int copy = _open_osfhandle(reinterpret_cast<intptr_t>(file), _O_RDONLY | _O_NOINHERIT);
  if (copy < 0) CloseHandle(file);
  return copy;
#else
  return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
#endif
}

FILE* openDescriptor(int descriptor, int64_t offset) {
  const int copy = reopenDescriptor(descriptor);
  FILE* file = copy < 0 ? nullptr : fdopen(copy, "rb");
  if (file) {
    fseeko(file, offset, SEEK_SET);
  } else if (copy >= 0) {
    close(copy);
  }
  return file;
}

std::ifstream openStream(const std::string& path) {
  const auto place = placeNamedBy(path.c_str());
  if (!place) return std::ifstream(path, std::ios::binary);
  std::ifstream stream;
#ifdef __GLIBCXX__
  __gnu_cxx::stdio_filebuf<char> opened(reopenDescriptor(place->descriptor),
                                        std::ios::in | std::ios::binary);
  stream.rdbuf()->swap(opened);
#else
  stream.rdbuf()->__open(reopenDescriptor(place->descriptor), std::ios::in | std::ios::binary);
#endif
  if (!stream.is_open()) stream.setstate(std::ios::failbit);
  return stream;
}

}  // namespace llamarunner

// The engine calls this in place of `ggml_fopen`.
extern "C" FILE* llamarunner_fopen(const char* path, const char* mode) {
  const auto place = llamarunner::placeNamedBy(path);
  if (!place || mode[0] != 'r') return ggml_fopen(path, mode);
  return llamarunner::openDescriptor(place->descriptor, place->offset);
}
