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

std::ifstream openStream(const std::string& path) {
#if defined(__linux__) && defined(__GLIBCXX__)
  if (const auto place = placeNamedBy(path.c_str())) {
    __gnu_cxx::stdio_filebuf<char> opened(fcntl(place->descriptor, F_DUPFD_CLOEXEC, 0),
                                          std::ios::in | std::ios::binary);
    std::ifstream stream;
    stream.rdbuf()->swap(opened);
    if (!stream.is_open()) stream.setstate(std::ios::failbit);
    return stream;
  }
#endif
  return std::ifstream(path, std::ios::binary);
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
// NOLINTEND(bugprone-reserved-identifier)
#endif
