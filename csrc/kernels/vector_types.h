// The vector layer is a few functions that each instruction set defines, in vector_256.h,
// vector_512.h or vector_neon.h, over these types. The compiler supplies the usual operators.
//
//   splat(x)                   x in every lane
//   fma(a, b, c)               a * b + c, rounded once
//   larger(a, b)
//   roundToInts(floats)        to the nearest, and ties to even
//   widenHalves(from)          kLanes 16-bit floats
//   splatHalf(from)
//   splitHalves(words, out)    each word's two 16-bit floats
//   widenBytes(from)           kLanes signed bytes
//   storeBytes(ints, to)
//   gatherQuads(from, stride)  a quad is four lanes
//   lookUp(table, indices)     within each quad's 16 bytes; a top bit gives zero
//   zipLow(a, b), zipHigh      a0 b0 a1 b1, and a2 b2 a3 b3, within each quad
//   zipLowBytes, zipHighBytes  the same with each quad's bytes
//   dotShorts(a, b)            each word's two 16-bit products, added
//   addDotShorts(sums, a, b)   sums plus those
//   dotBytes(sums, a, b)       sums plus each word's four 8-bit products, if the CPU can
#pragma once

namespace llamarunner::LLAMARUNNER_VARIANT {

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using Bytes = uint8_t __attribute__((vector_size(4 * kLanes)));
using FloatQuad = float __attribute__((vector_size(16)));
using WordQuad = uint32_t __attribute__((vector_size(16)));

template <class T>
LLAMARUNNER_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
LLAMARUNNER_INLINE void store(T value, void* to) {
  std::memcpy(to, &value, sizeof value);
}

// Makes the compiler hold this value in a register here. Left free, it reorders additions until it
// runs out of registers, loads a value again for each use, or fuses a product with the next sum.
template <class Vector>
LLAMARUNNER_INLINE void pin([[maybe_unused]] Vector& value) {
#if defined(__x86_64__) && !defined(LLAMARUNNER_EMULATED)
  __asm__ volatile("" : "+v"(value));
#elif defined(__aarch64__)
  __asm__ volatile("" : "+w"(value));
#endif
}

}  // namespace llamarunner::LLAMARUNNER_VARIANT
