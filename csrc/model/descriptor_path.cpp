// A portable build also compiles this into ggml's shared library, which is C++17.
#include "descriptor_path.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <optional>
#include <string_view>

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

[[maybe_unused]] std::optional<Place> placeNamedBy(const char* path) {
  if (std::string_view(path).substr(0, kPrefix.size()) != kPrefix) return std::nullopt;
  char* rest = nullptr;
  const long descriptor = std::strtol(path + kPrefix.size(), &rest, 10);
  return Place{static_cast<int>(descriptor), std::strtoll(rest, nullptr, 10)};
}

}  // namespace

std::string descriptorPath(int descriptor, int64_t offset) {
#ifdef __APPLE__
  // There /dev/fd/N shares its position, so a second open would start in the middle.
  std::array<char, PATH_MAX> path{};
  if (offset == 0 && fcntl(descriptor, F_GETPATH, path.data()) == 0) return path.data();
#endif
  const std::string suffix = offset == 0 ? "" : "+" + std::to_string(offset);
  return std::string(kPrefix) + std::to_string(descriptor) + suffix;
}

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

}  // namespace llamarunner

#ifdef __linux__
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" FILE* __real_ggml_fopen(const char* path, const char* mode);
extern "C" FILE* __wrap_ggml_fopen(const char* path, const char* mode) {
  const auto place = llamarunner::placeNamedBy(path);
  if (!place || mode[0] != 'r') return __real_ggml_fopen(path, mode);
  return llamarunner::openDescriptor(place->descriptor, place->offset);
}

#ifdef __GLIBCXX__
// std::filebuf::open. The engine seeks from the start of the file, so the offset plays no part.
#define FILEBUF_OPEN "_ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode"
std::filebuf* openFileBuffer(std::filebuf* buffer, const char* path,
                             std::ios::openmode mode) __asm__("__real_" FILEBUF_OPEN);
std::filebuf* serveFileBuffer(std::filebuf* buffer, const char* path,
                              std::ios::openmode mode) __asm__("__wrap_" FILEBUF_OPEN);
std::filebuf* serveFileBuffer(std::filebuf* buffer, const char* path, std::ios::openmode mode) {
  const auto place = llamarunner::placeNamedBy(path);
  if (!place || (mode & std::ios::out) != 0) return openFileBuffer(buffer, path, mode);
  __gnu_cxx::stdio_filebuf<char> opened(fcntl(place->descriptor, F_DUPFD_CLOEXEC, 0), mode);
  buffer->swap(opened);
  return buffer->is_open() ? buffer : nullptr;
}
#endif
// NOLINTEND(bugprone-reserved-identifier)
#endif
