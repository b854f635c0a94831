#include <pthread.h>

#include <csignal>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "os/thread.h"

namespace llamarunner {
namespace {

struct Start {
  const char* name;
  std::function<void()> body;
};

void* run(void* argument) {
  const std::unique_ptr<Start> start(static_cast<Start*>(argument));
  // Signals such as Ctrl-C must reach the interpreter's threads. Compute threads inherit this.
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS}) sigdelset(&signals, fault);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
#ifdef __linux__
  pthread_setname_np(pthread_self(), start->name);
#elif defined(__APPLE__)
  pthread_setname_np(start->name);
#endif
  start->body();
  return nullptr;
}

}  // namespace

void startThread(const char* name, size_t stackBytes, std::function<void()> body) {
  auto start = std::make_unique<Start>(Start{name, std::move(body)});
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t handle{};
  const int failure = pthread_create(&handle, &attributes, run, start.get());
  pthread_attr_destroy(&attributes);
  if (failure != 0) {
    throw engineError(std::string("cannot start a thread: ") + std::strerror(failure))
        .withDetail("outOfMemory", failure == EAGAIN || failure == ENOMEM);
  }
  std::ignore = start.release();  // the thread owns it
}

}  // namespace llamarunner
