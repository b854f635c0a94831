// Sleeping until a word changes. hooks/barrier.h includes this, so it is C.
//
// `sleep_while` may also return for no reason.
#pragma once

#include <stdatomic.h>

#include "os/platform.h"

#if defined(LLAMARUNNER_LINUX)
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void sleep_while(atomic_int* word, int value) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

static inline void wake_all(atomic_int* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

#elif defined(_WIN32)
#include <windows.h>

static inline void sleep_while(atomic_int* word, int value) {
  WaitOnAddress((void*)word, &value, sizeof value, INFINITE);
}

static inline void wake_all(atomic_int* word) { WakeByAddressAll((void*)word); }

#else
#include <pthread.h>

// One for all words, since few threads sleep and waking the wrong one does no harm.
static pthread_mutex_t sleepers_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t word_changed = PTHREAD_COND_INITIALIZER;

static inline void sleep_while(atomic_int* word, int value) {
  pthread_mutex_lock(&sleepers_mutex);
  if (atomic_load(word) == value) pthread_cond_wait(&word_changed, &sleepers_mutex);
  pthread_mutex_unlock(&sleepers_mutex);
}

static inline void wake_all(atomic_int* word) {
  (void)word;
  pthread_mutex_lock(&sleepers_mutex);
  pthread_cond_broadcast(&word_changed);
  pthread_mutex_unlock(&sleepers_mutex);
}
#endif
