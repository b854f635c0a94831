#include <windows.h>
// After windows.h, which it needs.
#include <bcrypt.h>

#include <chrono>
#include <cstdlib>
#include <ctime>
#include <system_error>

#include "base/error.h"
#include "os/system.h"

namespace llamarunner {
namespace {

Error lastError(const std::string& subject) {
  return engineError(subject + ": " + std::system_category().message(GetLastError()));
}

}  // namespace

int processId() { return GetCurrentProcessId(); }

void onFork(void (* /*before*/)(), void (* /*inParent*/)(), void (* /*inChild*/)()) {}

void fillRandom(void* bytes, size_t size) {
  if (BCryptGenRandom(nullptr, static_cast<PUCHAR>(bytes), size, BCRYPT_USE_SYSTEM_PREFERRED_RNG))
    throw engineError("the system gives no random numbers");
}

void setDefaultVariable(const char* name, const char* value) {
  if (!std::getenv(name)) _putenv_s(name, value);
}

bool hasArmDotProduct() { return false; }

Library openLibrary(const std::filesystem::path& path) {
  // Or a damaged file would put up a dialog.
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  // What it needs is never looked for in the working folder or on PATH.
  const HMODULE module = LoadLibraryExW(
      path.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const Error failure = lastError(path.string());
  SetThreadErrorMode(mode, nullptr);
  if (!module) throw Error(failure);
  return {module, [](void* library) { return FreeLibrary(static_cast<HMODULE>(library)); }};
}

void* symbolOf(void* library, const char* name) {
  const FARPROC address = GetProcAddress(static_cast<HMODULE>(library), name);
  if (!address) throw lastError(name);
  return reinterpret_cast<void*>(address);
}

std::filesystem::path fileHolding(void* address) {
  constexpr DWORD kFlags =
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE module = nullptr;
  if (!GetModuleHandleExW(kFlags, static_cast<LPCWSTR>(address), &module)) return {};
  std::wstring path(UNICODE_STRING_MAX_CHARS, 0);
  path.resize(GetModuleFileNameW(module, path.data(), path.size()));
  return path;
}

}  // namespace llamarunner

// GCC's `steady_clock` for Windows follows the date, which may be set back. The linker sends its
// calls here.
extern "C" std::chrono::steady_clock::time_point __wrap__ZNSt6chrono3_V212steady_clock3nowEv() {
  LARGE_INTEGER ticks;
  LARGE_INTEGER perSecond;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&perSecond);
  const auto [seconds, rest] = std::lldiv(ticks.QuadPart, perSecond.QuadPart);
  return std::chrono::steady_clock::time_point(
      std::chrono::seconds(seconds) +
      std::chrono::nanoseconds(rest * 1'000'000'000 / perSecond.QuadPart));
}

// Templates write a day without its leading zero as %-d, which Windows spells %#d.
extern "C" decltype(strftime) __real_strftime;
extern "C" size_t __wrap_strftime(char* text, size_t size, const char* format, const tm* time) {
  std::string spelled = format;
  for (size_t at = spelled.find('%'); at < spelled.size(); at = spelled.find('%', at + 2)) {
    if (spelled[at + 1] == '-') spelled[at + 1] = '#';
  }
  return __real_strftime(text, size, spelled.c_str(), time);
}
