#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace llamarunner {

// The pages of `page` bytes that lie wholly inside this memory.
inline std::span<char> wholePages(const void* memory, size_t size, size_t page) {
  const size_t head = std::min(size, -reinterpret_cast<uintptr_t>(memory) % page);
  return {const_cast<char*>(static_cast<const char*>(memory)) + head, (size - head) / page * page};
}

// Zeroes memory, but for the pages inside it that are fresh, and so are zero already.
inline void zeroAround(std::span<char> fresh, void* memory, size_t size) {
  std::fill(static_cast<char*>(memory), fresh.data(), 0);
  std::fill(fresh.data() + fresh.size(), static_cast<char*>(memory) + size, 0);
}

}  // namespace llamarunner
