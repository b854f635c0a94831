// Prints the bytes that the threads can read from memory in a second, and the 8-bit multiply-adds
// that they can do in one. Usage: ceilings THREADS
#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512VNNI__)
using Vector = __m512i;
Vector multiplyAdd(Vector sums, Vector bytes) { return _mm512_dpbusd_epi32(sums, bytes, bytes); }
#elif defined(__AVXVNNI__)
using Vector = __m256i;
Vector multiplyAdd(Vector sums, Vector bytes) {
  return _mm256_dpbusd_avx_epi32(sums, bytes, bytes);
}
#elif defined(__AVX2__)
using Vector = __m256i;
Vector multiplyAdd(Vector sums, Vector bytes) {
  return _mm256_add_epi16(sums, _mm256_maddubs_epi16(bytes, bytes));
}
#else
using Vector = int32x4_t;
Vector multiplyAdd(Vector sums, Vector bytes) {
  return vdotq_s32(sums, int8x16_t(bytes), int8x16_t(bytes));
}
#endif

// The compiler can then neither drop nor reuse it.
void hide(Vector& value) {
#ifdef __x86_64__
  __asm__ volatile("" : "+v"(value));
#else
  __asm__ volatile("" : "+w"(value));
#endif
}

// The best of several tries. `work` gives how much a thread did.
template <class Work>
double perSecond(int threads, const Work& work) {
  double best = 0;
  for (int attempt = 0; attempt < 5; ++attempt) {
    std::vector<double> done(threads);
    std::vector<std::thread> running;
    const auto started = std::chrono::steady_clock::now();
    for (int at = 0; at < threads; ++at) running.emplace_back([&, at] { done[at] = work(at); });
    for (std::thread& thread : running) thread.join();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - started;
    best = std::max(best, done[0] * threads / time.count());
  }
  return best;
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const int threads = std::stoi(arguments[1]);
  constexpr int kRuns = 4;  // read side by side, since one alone leaves the memory waiting
  constexpr size_t kBytes = size_t{2} << 30;
  const std::span memory(static_cast<char*>(std::aligned_alloc(size_t{2} << 20, kBytes)), kBytes);
#ifdef MADV_HUGEPAGE
  madvise(memory.data(), kBytes, MADV_HUGEPAGE);  // as our weights do
#endif
  std::ranges::fill(memory, 1);
  // An odd length keeps the runs out of each other's sets of the cache.
  const size_t run = (((memory.size() / threads / kRuns / 4096) - 1) * 4096) + 320;
  const double bytes = perSecond(threads, [&](int thread) {
    const volatile char* start = &memory[thread * kRuns * run];
    for (size_t at = 0; at < run; at += 64) {
      for (int each = 0; each < kRuns; ++each) (void)start[(each * run) + at];
    }
    return static_cast<double>(kRuns * run);
  });
  const double products = perSecond(threads, [](int /*thread*/) {
    constexpr int kRounds = 10'000'000;
    Vector sums[12] = {};
    Vector operand{};
    for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
      for (Vector& sum : sums) {
        hide(operand);
        sum = multiplyAdd(sum, operand);
        hide(sum);
      }
    }
    return double{kRounds} * sizeof sums;
  });
  std::printf("%f %f\n", bytes, products);
}
