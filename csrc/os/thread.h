#pragma once

#include <cstddef>
#include <functional>

namespace llamarunner {

// Starts a thread that nobody joins, so that no caller ever has to wait for one.
void startThread(const char* name, size_t stackBytes, std::function<void()> body);

}  // namespace llamarunner
