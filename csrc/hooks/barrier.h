// The barrier that ggml's compute threads meet at after each node, several hundred times a step.
// A hook includes this in ggml-cpu.c, so it is C.
//
// OpenMP's barrier spins for milliseconds. When any other thread wants a core, two compute threads
// come to share one, each spins while the other waits for that core, and a step takes fifty times
// as long. Sleeping at once would cure that, but slows an idle machine. So this one spins for less
// each time that spinning fails, and for longer each time that it works.
#pragma once

#include <stdbool.h>

#include "os/futex.h"

enum {
  kFewestSpins = 128,
  kMostSpins = 16384,
  // A late wake-up makes the next wait long too, so short spins could keep failing on idle cores.
  kRoundsBetweenRetries = 512,
  // The low bits of `round`. The rest counts.
  kHasSleepers = 1,
  kHadFailure = 2,
  kOneRound = 4,
  kOneFailure = 1 << 16,  // in `arrived`, above the count of threads
};

static inline void release_barrier(atomic_int* arrived, atomic_int* round, int current,
                                   bool failed) {
  atomic_store_explicit(arrived, 0, memory_order_relaxed);
  const int next =
      (int)((unsigned)(current & ~kHadFailure) + kOneRound + (failed ? kHadFailure : 0));
  if (atomic_exchange(round, next) & kHasSleepers) wake_all(round);
}

// Returns whether any thread arrived with `failed` set.
static inline bool wait_at_barrier(atomic_int* arrived, atomic_int* round, int threads,
                                   bool failed) {
  static _Thread_local int patience = kMostSpins;

  const int current = atomic_load_explicit(round, memory_order_relaxed) & ~kHasSleepers;
  if (current % (kOneRound * kRoundsBetweenRetries) == 0) patience = kMostSpins;
  const int before = atomic_fetch_add(arrived, failed ? kOneFailure + 1 : 1);
  if (before % kOneFailure == threads - 1) {
    failed |= before >= kOneFailure;
    release_barrier(arrived, round, current, failed);
    return failed;
  }
  for (int spins = patience; spins > 0; --spins) {
    const int now = atomic_load_explicit(round, memory_order_acquire);
    if ((now & ~kHasSleepers) != current) {
      if (patience < kMostSpins) patience *= 2;
      return now & kHadFailure;
    }
    ggml_thread_cpu_relax();
  }
  if (patience > kFewestSpins) patience /= 2;
  const int asleep = current | kHasSleepers;
  int seen = current;
  while (atomic_compare_exchange_strong(round, &seen, asleep) || seen == asleep) {
    sleep_while(round, asleep);
    seen = current;
  }
  return seen & kHadFailure;
}
