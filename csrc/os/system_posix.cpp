#include <dlfcn.h>
#include <pthread.h>
#include <sys/random.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "os/system.h"

#ifdef __linux__
#include <sys/auxv.h>
#endif

#include "base/error.h"

namespace llamarunner {

int processId() { return getpid(); }

void onFork(void (*before)(), void (*inParent)(), void (*inChild)()) {
  pthread_atfork(before, inParent, inChild);
}

void fillRandom(void* bytes, size_t size) {
  if (getentropy(bytes, size) != 0) throw engineError("the system gives no random numbers");
}

void setDefaultVariable(const char* name, const char* value) { setenv(name, value, 0); }

bool hasArmDotProduct() {
#if defined(__ARM_FEATURE_DOTPROD) || (defined(__aarch64__) && defined(__APPLE__))
  return true;
#elif defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

Library openLibrary(const std::filesystem::path& path) {
  Library library(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose);
  if (!library) throw engineError(dlerror());
  return library;
}

void* symbolOf(void* library, const char* name) {
  void* address = dlsym(library, name);
  if (!address) throw engineError(dlerror());
  return address;
}

std::filesystem::path fileHolding(void* address) {
  Dl_info place{};
  return dladdr(address, &place) != 0 && place.dli_fname ? place.dli_fname : "";
}

}  // namespace llamarunner

// Templates call `localtime` on several threads, and Linux has one buffer for all. The linker sends
// those calls here.
extern "C" tm* __wrap_localtime(const time_t* time) {  // NOLINT(bugprone-reserved-identifier)
  thread_local tm result;
  return localtime_r(time, &result);
}
