// Pages of memory. Hooks include this, so it is C++17.
#pragma once

#include <cstddef>

namespace llamarunner {

// Fresh pages, which are huge if the system allows. Null if there is no room.
void* mapPages(size_t size);
void unmapPages(void* memory, size_t size);
// False, with errno set, if they may still be swapped out.
bool lockPages(void* memory, size_t size);
// For memory that has not been touched yet.
void preferHugePages(void* memory, size_t size);
// Drops the whole pages of a mapped file from this process. They are read again when used.
void releasePages(const void* memory, size_t size);
// Zeroes memory without touching its pages, if the system can give fresh ones on first use.
void zeroLazily(void* memory, size_t size);
// Gives the system what this process has freed in small blocks.
void trimHeap();

}  // namespace llamarunner
