// The engine takes a split model and a projector only as paths, and a confined process can open
// none. So on Linux the engine's opens come to descriptor_path.cpp, which serves these paths
// without touching the file system: ggml's through the linker (--wrap), a projector's through a
// hook.
#pragma once

#include <cstdint>
#include <cstdio>
#include <fstream>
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

// The engine seeks from the start of the file, so an offset in the path plays no part.
std::ifstream openStream(const std::string& path);

}  // namespace llamarunner
