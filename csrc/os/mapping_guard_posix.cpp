#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>

#include "os/mapping_guard.h"

namespace llamarunner {

// The handler can take no lock, so entries are used again and never freed.
struct MappingGuard::Entry {
  std::atomic<bool> isTaken = true;
  std::atomic<pthread_t> thread{};
  std::atomic<uintptr_t> begin = 0;
  std::atomic<size_t> size = 0;
  std::atomic<bool> hasFaulted = false;
  Entry* next = nullptr;
};

namespace {

using GuardEntry = MappingGuard::Entry;

std::atomic<GuardEntry*> guardEntries = nullptr;
struct sigaction hostsBusAction;
size_t pageBytes = 0;

bool replaceWithZeros(uintptr_t begin, size_t size) {
  const size_t before = begin % pageBytes;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return mmap(reinterpret_cast<void*>(begin - before), before + size, PROT_READ,
              MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

bool absorbFault(uintptr_t address) {
  for (GuardEntry* entry = guardEntries; entry; entry = entry->next) {
    const size_t size = entry->size;
    const uintptr_t begin = entry->begin;
    const bool isInside = address - begin < size;
    if (!isInside && entry->thread != pthread_self()) continue;
    entry->hasFaulted = true;
    return isInside ? replaceWithZeros(begin, size) : replaceWithZeros(address, 1);
  }
  return false;
}

void onBusError(int signal, siginfo_t* info, void* context) {
  if (info->si_code == BUS_ADRERR && absorbFault(reinterpret_cast<uintptr_t>(info->si_addr)))
    return;
  const bool wasSent = info->si_code <= 0;
  if (hostsBusAction.sa_handler == SIG_IGN && wasSent) return;
  if (hostsBusAction.sa_handler == SIG_DFL || hostsBusAction.sa_handler == SIG_IGN ||
      (hostsBusAction.sa_flags & SA_RESETHAND) != 0) {
    // Put the host's action back. A real fault then recurs on return; a sent signal is raised anew.
    sigaction(signal, &hostsBusAction, nullptr);
    if (wasSent) raise(signal);
  } else if ((hostsBusAction.sa_flags & SA_SIGINFO) != 0) {
    hostsBusAction.sa_sigaction(signal, info, context);
  } else {
    hostsBusAction.sa_handler(signal);
  }
}

// Only once: a handler that the host installs later may pass signals on to ours.
bool handleBusErrors() {
  pageBytes = sysconf(_SC_PAGESIZE);
  sigaction(SIGBUS, nullptr, &hostsBusAction);
  struct sigaction ours = hostsBusAction;
  ours.sa_sigaction = onBusError;
  ours.sa_flags = SA_SIGINFO | (ours.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART));
  return sigaction(SIGBUS, &ours, nullptr) == 0;
}

GuardEntry& takeGuardEntry() {
  [[maybe_unused]] static const bool kIsHandled = handleBusErrors();
  for (GuardEntry* entry = guardEntries; entry; entry = entry->next) {
    if (!entry->isTaken.exchange(true)) return *entry;
  }
  auto* entry = new GuardEntry{.next = guardEntries};
  while (!guardEntries.compare_exchange_weak(entry->next, entry)) {
  }
  return *entry;
}

}  // namespace

MappingGuard::MappingGuard() : entry_(takeGuardEntry()) { entry_.thread = pthread_self(); }

MappingGuard::MappingGuard(std::span<const std::byte> memory) : entry_(takeGuardEntry()) {
  entry_.begin = reinterpret_cast<uintptr_t>(memory.data());
  entry_.size = memory.size();
}

MappingGuard::~MappingGuard() {
  entry_.size = 0;
  entry_.thread = pthread_t{};
  entry_.hasFaulted = false;
  entry_.isTaken = false;
}

bool MappingGuard::hasFaulted() const { return entry_.hasFaulted; }

}  // namespace llamarunner
