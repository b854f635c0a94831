// Runs seeded trials until the time is up. A sanitizer's report, or a hang, names the seed,
// and the variable FIRST_SEED starts from one.
#pragma once

#include <sanitizer/common_interface_defs.h>
#include <sys/time.h>

#include <csignal>
#include <cstdio>
#include <random>

#include "base/error.h"
#include "base/types.h"

struct Chance {
  std::mt19937_64 bits;

  size_t below(size_t limit) { return bits() % limit; }
  bool oneIn(size_t count) { return below(count) == 0; }
  template <class Item>
  Item among(std::initializer_list<Item> items) {
    return items.begin()[below(items.size())];
  }
};

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "false: %s\n", what);
  std::abort();
}

// Changes, drops, inserts or repeats a few bytes.
template <class Data>
void mutate(Data& data, Chance& chance) {
  for (size_t left = 1 + chance.below(3); left > 0 && !data.empty(); --left) {
    const auto at = data.begin() + chance.below(data.size());
    const auto end = at + std::min<size_t>(chance.below(16), data.end() - at);
    const Data part(at, end);
    const size_t kind = chance.below(5);
    if (kind == 0) *at ^= 1 << chance.below(8);
    if (kind == 1) *at = data[chance.below(data.size())];
    if (kind == 2) data.erase(at, chance.oneIn(4) ? data.end() : end);
    if (kind == 3) data.insert(at, chance.below(256));
    if (kind == 4) data.insert(data.begin() + chance.below(data.size()), part.begin(), part.end());
  }
}

// Prints how many inputs were taken, and how many refused.
template <class Trial>
void fuzz(int seconds, const Trial& trial) {
  const itimerval cpuTimeEach{.it_value = {.tv_sec = 30}};
  const char* given = std::getenv("FIRST_SEED");
  const size_t first = given ? std::atoll(given) : 0;
  static size_t seed = first;
  __sanitizer_set_death_callback([] { std::fprintf(stderr, "at seed %zu\n", seed); });
  std::signal(SIGPROF, [](int) { std::abort(); });
  size_t refused = 0;
  const auto end = llamarunner::Clock::now() + std::chrono::seconds(seconds);
  for (; llamarunner::Clock::now() < end; ++seed) {
    setitimer(ITIMER_PROF, &cpuTimeEach, nullptr);
    Chance chance{std::mt19937_64(seed)};
    try {
      trial(chance);
    } catch (const llamarunner::Error&) {
      ++refused;
    }
  }
  std::printf("%zu %zu\n", seed - first - refused, refused);
}
