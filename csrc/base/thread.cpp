#include "base/thread.h"

#include <csignal>
#include <cstring>

#include "base/error.h"

namespace llamarunner {

constexpr size_t kStackBytes = size_t{64} << 20;

Thread::Thread(const char* name, std::function<void()> body) : name_(name), body_(std::move(body)) {
  const auto run = [](void* argument) -> void* {
    const auto* self = static_cast<Thread*>(argument);
    // Signals such as Ctrl-C must reach the interpreter's threads. Compute threads inherit this.
    sigset_t signals;
    sigfillset(&signals);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS}) sigdelset(&signals, fault);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
#ifdef __linux__
    pthread_setname_np(pthread_self(), self->name_);
#endif
    self->body_();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  const int failure = pthread_create(&handle_, &attributes, run, this);
  pthread_attr_destroy(&attributes);
  if (failure != 0) {
    throw engineError(std::string("cannot start a thread: ") + std::strerror(failure));
  }
}

Thread::~Thread() { pthread_join(handle_, nullptr); }

}  // namespace llamarunner
