#include <malloc.h>
#include <windows.h>

#include <cerrno>
#include <new>

#include "os/memory.h"
#include "os/pages.h"

namespace llamarunner {
namespace {

constexpr size_t kPageBytes = 4096;
// The heap gives a block of this size a region to itself, and so never looks inside it again.
constexpr size_t kOwnRegionBytes = size_t{4} << 20;

}  // namespace

void* mapPages(size_t size) {
  void* memory = VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (!memory) errno = ENOMEM;
  return memory;
}

void unmapPages(void* memory, size_t /*size*/) { VirtualFree(memory, 0, MEM_RELEASE); }

// A process may lock no more than its least working set.
bool lockPages(void* memory, size_t size) {
  const HANDLE self = GetCurrentProcess();
  SIZE_T least = 0;
  SIZE_T most = 0;
  errno = ENOMEM;
  return VirtualLock(memory, size) ||
         (GetProcessWorkingSetSize(self, &least, &most) &&
          SetProcessWorkingSetSize(self, least + size + kPageBytes, most + size + kPageBytes) &&
          VirtualLock(memory, size));
}

// Large pages need a privilege that users do not have.
void preferHugePages(void* /*memory*/, size_t /*size*/) {}

// Unlocking pages that are not locked takes them out of the working set.
void releasePages(const void* memory, size_t size) {
  const auto pages = wholePages(memory, size, kPageBytes);
  if (!pages.empty()) VirtualUnlock(pages.data(), pages.size());
}

void zeroLazily(void* memory, size_t size) {
  const auto pages = wholePages(memory, size, kPageBytes);
  const bool isFresh =
      size >= kOwnRegionBytes && VirtualFree(pages.data(), pages.size(), MEM_DECOMMIT);
  if (isFresh && !VirtualAlloc(pages.data(), pages.size(), MEM_COMMIT, PAGE_READWRITE))
    throw std::bad_alloc();
  zeroAround(isFresh ? pages : pages.first(0), memory, size);
}

void trimHeap() { _heapmin(); }

}  // namespace llamarunner
