// The engine takes a split model and a projector only as paths. A confined process can open none,
// and a file that we hold may have none. So the engine's opens come to descriptor_path.cpp, which
// serves these paths without touching the file system. cmake/EngineHooks.cmake sends them there.
#pragma once

#include <cstdint>
#include <cstdio>
#include <fstream>
#include <string>

namespace llamarunner {

// /dev/fd/N, or /dev/fd/N+OFFSET.
std::string descriptorPath(int descriptor, int64_t offset);

// A new descriptor for reading the same file, or -1 with errno set. On Windows it has a position of
// its own. Elsewhere it shares the old one's.
int reopenDescriptor(int descriptor);

// Reads through `reopenDescriptor`. Null, with errno set, if that fails.
FILE* openDescriptor(int descriptor, int64_t offset);

// The engine seeks from the start of the file, so an offset in the path plays no part.
std::ifstream openStream(const std::string& path);

}  // namespace llamarunner
