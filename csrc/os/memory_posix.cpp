#include <sys/mman.h>
#include <unistd.h>

#include "os/memory.h"
#include "os/pages.h"
#include "os/platform.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace llamarunner {
namespace {

bool advise(std::span<char> pages, int advice) {
  return !pages.empty() && madvise(pages.data(), pages.size(), advice) == 0;
}

void* mapAt(void* place, size_t size, int flags) {
  return mmap(place, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

bool renew(std::span<char> pages) {
#ifdef LLAMARUNNER_LINUX
  return advise(pages, MADV_DONTNEED);
#else
  // Elsewhere that advice keeps what the pages hold.
  return !pages.empty() && mapAt(pages.data(), pages.size(), MAP_FIXED) != MAP_FAILED;
#endif
}

}  // namespace

void* mapPages(size_t size) {
  void* memory = mapAt(nullptr, size, 0);
  if (memory == MAP_FAILED) return nullptr;
  preferHugePages(memory, size);
  return memory;
}

void unmapPages(void* memory, size_t size) { munmap(memory, size); }

bool lockPages(void* memory, size_t size) { return mlock(memory, size) == 0; }

void preferHugePages([[maybe_unused]] void* memory, [[maybe_unused]] size_t size) {
#ifdef LLAMARUNNER_LINUX
  advise(wholePages(memory, size, size_t{2} << 20), MADV_HUGEPAGE);
#endif
}

void releasePages(const void* memory, size_t size) {
  advise(wholePages(memory, size, sysconf(_SC_PAGESIZE)), MADV_DONTNEED);
}

void zeroLazily(void* memory, size_t size) {
  const auto pages = wholePages(memory, size, sysconf(_SC_PAGESIZE));
  zeroAround(renew(pages) ? pages : pages.first(0), memory, size);
}

void trimHeap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace llamarunner
