#include "kernels/variant.h"

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include "os/system.h"
#endif

namespace llamarunner {
namespace {

// The fastest first.
std::vector<const Variant*> supportedVariants() {
  std::vector<const Variant*> variants;
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return variants;
#ifndef LLAMARUNNER_WITHOUT_AVX512_VNNI
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    variants.push_back(&avx512_vnni::kVariant);
  }
#endif
#ifndef LLAMARUNNER_WITHOUT_AVX_VNNI
  // Older compilers have no name for this feature.
  unsigned features = 0;
  unsigned unused = 0;
  if (__get_cpuid_count(7, 1, &features, &unused, &unused, &unused) && (features & (1U << 4U)))
    variants.push_back(&avx_vnni::kVariant);
#endif
  variants.push_back(&avx2::kVariant);
#elif defined(__aarch64__)
  if (hasArmDotProduct()) variants.push_back(&neon::kVariant);
#endif
  return variants;
}

const Variant* choose() {
  const char* wanted = std::getenv("LLAMARUNNER_KERNELS");
  const bool isForced = wanted && *wanted;
  std::string names;
  for (const Variant* variant : supportedVariants()) {
    if (!isForced || variant->name == std::string(wanted)) return variant;
    names += (names.empty() ? "" : ", ") + std::string(variant->name);
  }
  if (!isForced) return nullptr;
  throw std::invalid_argument("LLAMARUNNER_KERNELS is '" + std::string(wanted) +
                              "', but this CPU runs " + (names.empty() ? "none" : names));
}

}  // namespace

const Variant* chosenVariant() {
  static const Variant* const kChosen = choose();
  return kChosen;
}

}  // namespace llamarunner
