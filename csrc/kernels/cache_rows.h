// Reads keys and values of each type that a KV cache can have.
#pragma once

#include "kernels/vector_math.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

// Prefetches the next tile a little at a time, while this one is computed.
class CacheLookahead {
 public:
  CacheLookahead() = default;
  // Spreads fetching the rows of `heads` in these cells over `steps` calls of `advance`.
  CacheLookahead(const ggml_tensor& cache, int64_t stream, Range heads, const int32_t* cells,
                 int64_t count, int64_t steps)
      : base_(rowOf<char>(cache, 0, heads.first, stream)),
        stride_(cache.nb[1]),
        cell_(cells),
        lastCell_(cells + count) {
    const size_t bytes = heads.size() * ggml_row_size(cache.type, cache.ne[0]);
    bytes_ = std::min(bytes, stride_);
    bytesEachStep_ = divideUp(count * (bytes_ + (kCacheLine / 2)), steps);
  }

  LLAMARUNNER_INLINE void advance() {
    uintptr_t line = line_;
    for (int64_t left = bytesEachStep_; left > 0;) {
      if (line >= end_) {
        if (cell_ == lastCell_) break;
        const auto start = reinterpret_cast<uintptr_t>(base_ + (*cell_++ * stride_));
        line = start & -kCacheLine;
        end_ = start + bytes_;
      }
      const uintptr_t stop = std::min<uintptr_t>(end_, line + left);
      for (left -= stop - line; line < stop; line += kCacheLine)
        __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);  // NOLINT(*-no-int-to-ptr)
    }
    line_ = line;
  }

 private:
  const char* base_ = nullptr;
  size_t stride_ = 0;
  const int32_t* cell_ = nullptr;
  const int32_t* lastCell_ = nullptr;
  size_t bytes_ = 0;
  int64_t bytesEachStep_ = 0;
  uintptr_t line_ = 0;
  uintptr_t end_ = 0;
};

using ByteQuad = int8_t __attribute__((vector_size(16)));

// 16 in each byte whose bit is set.
LLAMARUNNER_INLINE ByteQuad fifthBits(const uint8_t* bits) {
  using Pair = uint64_t __attribute__((vector_size(16)));
  constexpr uint64_t kEachByte = 0x0101010101010101;
  const Pair own = Pair{bits[0] * kEachByte, bits[1] * kEachByte} & 0x8040201008040201;
  return (ByteQuad(own) != 0) & 16;
}

// Widens a block of 32 values, and returns the next. A quantized one is a scale, perhaps a minimum,
// perhaps 32 fifth bits, and then bytes or nibbles.
template <ggml_type Type>
LLAMARUNNER_INLINE const uint8_t* widenBlock(const uint8_t* from, float* out) {
  if constexpr (Type == GGML_TYPE_F32 || Type == GGML_TYPE_F16) {
    constexpr int kSize = Type == GGML_TYPE_F32 ? 4 : 2;
    LLAMARUNNER_UNROLL for (int at = 0; at < kHeadBlock; at += kLanes) {
      store(kSize == 4 ? load<Floats>(from + (4 * at)) : widenHalves(from + (2 * at)), out + at);
    }
    return from + (kSize * kHeadBlock);
  } else if constexpr (Type == GGML_TYPE_Q8_0) {
    const Floats scale = splatHalf(from);
    LLAMARUNNER_UNROLL for (int at = 0; at < kHeadBlock; at += kLanes) {
      store(toFloats(widenBytes(from + 2 + at)) * scale, out + at);
    }
    return from + 2 + kHeadBlock;
  } else {
    constexpr bool kHasMinimum = Type == GGML_TYPE_Q5_1 || Type == GGML_TYPE_Q4_1;
    constexpr bool kHasFifthBits = Type == GGML_TYPE_Q5_1 || Type == GGML_TYPE_Q5_0;
    const Floats scale = splatHalf(from);
    const Floats minimum =
        kHasMinimum ? splatHalf(from + 2) : scale * (kHasFifthBits ? -16.0F : -8.0F);
    const uint8_t* bits = from + (kHasMinimum ? 4 : 2);
    const uint8_t* nibbles = bits + (kHasFifthBits ? 4 : 0);
    const auto both = load<WordQuad>(nibbles);
    ByteQuad bytes[] = {ByteQuad(both & 0x0F0F0F0F), ByteQuad((both >> 4) & 0x0F0F0F0F)};
    if constexpr (kHasFifthBits) {
      bytes[0] |= fifthBits(bits);
      bytes[1] |= fifthBits(bits + 2);
    }
    LLAMARUNNER_UNROLL for (int at = 0; at < kHeadBlock; at += kLanes) {
      const Ints values = widenBytes(reinterpret_cast<const int8_t*>(bytes) + at);
      store(fma(toFloats(values), scale, minimum), out + at);
    }
    return nibbles + (kHeadBlock / 2);
  }
}

// How often widening a tile calls `CacheLookahead::advance`.
inline constexpr int kWideningSteps = 8;

template <ggml_type Type>
void widenTileOf(const ggml_tensor& cache, const uint8_t* head, const int32_t* cells, float* out,
                 CacheLookahead& ahead) {
  const int64_t size = cache.ne[0] / kHeadBlock * kHeadBlock;
  // Only a cache of floats can end in part of a block.
  const size_t restBytes = cache.ne[0] % kHeadBlock * cache.nb[0];
  const size_t stride = cache.nb[1];
  for (int64_t at = 0; at < kTileCells; ++at, out += AttentionScratch::kPadding) {
    if (at % (kTileCells / kWideningSteps) == 0) ahead.advance();
    const uint8_t* from = head + (cells[at] * stride);
    for (const float* end = out + size; out < end; out += kHeadBlock)
      from = widenBlock<Type>(from, out);
    if (restBytes == 0) continue;
    uint8_t padded[kHeadBlock * sizeof(float)]{};
    std::memcpy(padded, from, restBytes);
    widenBlock<Type>(padded, out);
    out += kHeadBlock;
  }
}

using WidenTile = decltype(&widenTileOf<GGML_TYPE_F16>);

inline WidenTile tileWidener(ggml_type type) {
  switch (type) {
    case GGML_TYPE_F32: return widenTileOf<GGML_TYPE_F32>;
    case GGML_TYPE_Q8_0: return widenTileOf<GGML_TYPE_Q8_0>;
    case GGML_TYPE_Q5_1: return widenTileOf<GGML_TYPE_Q5_1>;
    case GGML_TYPE_Q5_0: return widenTileOf<GGML_TYPE_Q5_0>;
    case GGML_TYPE_Q4_1: return widenTileOf<GGML_TYPE_Q4_1>;
    case GGML_TYPE_Q4_0: return widenTileOf<GGML_TYPE_Q4_0>;
    default: return widenTileOf<GGML_TYPE_F16>;
  }
}

}  // namespace llamarunner::LLAMARUNNER_VARIANT
