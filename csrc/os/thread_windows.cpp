#include <process.h>
#include <windows.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "os/thread.h"

// MinGW's headers lack it.
extern "C" decltype(_set_invalid_parameter_handler) _set_thread_local_invalid_parameter_handler;

namespace llamarunner {
namespace {

using Body = std::function<void()>;

unsigned __stdcall run(void* argument) {
  const std::unique_ptr<Body> body(static_cast<Body*>(argument));
  // Or the C library would end the process over a bad argument, such as a template's date format.
  _set_thread_local_invalid_parameter_handler(
      [](const wchar_t*, const wchar_t*, const wchar_t*, unsigned, uintptr_t) {});
  (*body)();
  return 0;
}

}  // namespace

void startThread(const char* /*name*/, size_t stackBytes, std::function<void()> body) {
  auto start = std::make_unique<Body>(std::move(body));
  const uintptr_t handle = _beginthreadex(nullptr, stackBytes, run, start.get(),
                                          STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (handle == 0) {
    throw engineError(std::string("cannot start a thread: ") + std::strerror(errno))
        .withDetail("outOfMemory", true);
  }
  CloseHandle(reinterpret_cast<HANDLE>(handle));
  std::ignore = start.release();  // the thread owns it
}

}  // namespace llamarunner
