// Facts and services of the process and the machine.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace llamarunner {

int processId();
// Each may be null. The last two run after the fork.
void onFork(void (*before)(), void (*inParent)(), void (*inChild)());
// At most 256 bytes.
void fillRandom(void* bytes, size_t size);
// Sets a variable of the environment, unless it has a value.
void setDefaultVariable(const char* name, const char* value);
bool hasArmDotProduct();

#ifdef _WIN32
inline constexpr std::string_view kModuleSuffix = ".dll";
inline constexpr bool kHasGlobalSymbols = false;
#else
inline constexpr std::string_view kModuleSuffix = ".so";
// Whether a library that we never asked for can take our calls.
inline constexpr bool kHasGlobalSymbols = true;
#endif

using Library = std::unique_ptr<void, int (*)(void*)>;
Library openLibrary(const std::filesystem::path& path);
void* symbolOf(void* library, const char* name);
// The library or program that this address is in. Empty if it is in none.
std::filesystem::path fileHolding(void* address);

}  // namespace llamarunner
