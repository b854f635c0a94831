// The engine takes a split model and a projector only as paths, and a confined process can open
// none. So on Linux the linker sends the engine's opens to descriptor_path.cpp (--wrap), which
// serves these paths without touching the file system.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>

namespace llamarunner {

#ifdef __linux__
inline constexpr bool kPathsHoldOffsets = true;
#else
inline constexpr bool kPathsHoldOffsets = false;
#endif

// /dev/fd/N, or /dev/fd/N+OFFSET.
std::string descriptorPath(int descriptor, int64_t offset);

// Reads from a duplicate of the descriptor. Null, with errno set, if that fails.
FILE* openDescriptor(int descriptor, int64_t offset);

}  // namespace llamarunner
