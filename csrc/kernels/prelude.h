// Starts each variant_*.cpp. Code between the two macros may use the variant's instructions, so it
// goes in the variant's namespace. Everything else is included here, before them: an inline
// function that was compiled for a newer CPU could be the copy that the linker keeps for all.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/codebooks.h"
#include "kernels/variant.h"

#define LLAMARUNNER_PRAGMA(text) _Pragma(#text)

#ifdef LLAMARUNNER_EMULATED
// A test supplies the intrinsics as plain functions.
#define LLAMARUNNER_BEGIN_TARGET(features)
#define LLAMARUNNER_END_TARGET
#elif defined(__clang__)
#define LLAMARUNNER_BEGIN_TARGET(features) \
  LLAMARUNNER_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define LLAMARUNNER_END_TARGET LLAMARUNNER_PRAGMA(clang attribute pop)
#else
#define LLAMARUNNER_BEGIN_TARGET(features) \
  LLAMARUNNER_PRAGMA(GCC push_options) LLAMARUNNER_PRAGMA(GCC target(features))
#define LLAMARUNNER_END_TARGET LLAMARUNNER_PRAGMA(GCC pop_options)
#endif

#if defined(LLAMARUNNER_EMULATED) || defined(__SANITIZE_ADDRESS__)
// Speed does not matter to these tests, and unrolled code would take minutes to compile.
#define LLAMARUNNER_INLINE inline
#define LLAMARUNNER_UNROLL
#else
#define LLAMARUNNER_INLINE __attribute__((always_inline)) inline
#define LLAMARUNNER_UNROLL _Pragma("GCC unroll 16")
#endif

// For a loop that, unrolled, would crowd the cache of decoded instructions.
#define LLAMARUNNER_KEEP_LOOP _Pragma("GCC unroll 1")

#if defined(__x86_64__) && !defined(LLAMARUNNER_EMULATED)
// GCC 12 raises these inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif
