#pragma once

#include <cstdint>
#include <span>

namespace llamarunner {

// XXH3, 64 bits. Saved states hold these values, so the function can never change.
uint64_t hashBytes(std::span<const uint8_t> bytes, uint64_t seed = 0);

}  // namespace llamarunner
