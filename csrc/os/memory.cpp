#include "os/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace llamarunner {
namespace {

std::span<char> wholePages(const void* memory, size_t size, size_t page = sysconf(_SC_PAGESIZE)) {
  const size_t head = std::min(size, -reinterpret_cast<uintptr_t>(memory) % page);
  return {const_cast<char*>(static_cast<const char*>(memory)) + head, (size - head) / page * page};
}

bool advise(std::span<char> pages, int advice) {
  return !pages.empty() && madvise(pages.data(), pages.size(), advice) == 0;
}

}  // namespace

void* mapPages(size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  preferHugePages(memory, size);
  return memory;
}

void unmapPages(void* memory, size_t size) { munmap(memory, size); }

bool lockPages(void* memory, size_t size) { return mlock(memory, size) == 0; }

void preferHugePages([[maybe_unused]] void* memory, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  advise(wholePages(memory, size, size_t{2} << 20), MADV_HUGEPAGE);
#endif
}

void releasePages(const void* memory, size_t size) {
  advise(wholePages(memory, size), MADV_DONTNEED);
}

void zeroLazily(void* memory, size_t size) {
  char* start = static_cast<char*>(memory);
  char* const end = start + size;
#ifdef __linux__
  if (const auto pages = wholePages(memory, size); advise(pages, MADV_DONTNEED)) {
    std::fill(start, pages.data(), 0);
    start = pages.data() + pages.size();
  }
#endif
  std::fill(start, end, 0);
}

void trimHeap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace llamarunner
