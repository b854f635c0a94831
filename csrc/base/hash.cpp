#include "base/hash.h"

#define XXH_INLINE_ALL
#include <hash/xxhash/xxhash.h>

namespace llamarunner {

uint64_t hashBytes(std::span<const uint8_t> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace llamarunner
