// What is built from the vector layer, the same way on every CPU.
#pragma once

namespace llamarunner::LLAMARUNNER_VARIANT {

LLAMARUNNER_INLINE Floats toFloats(Ints values) { return __builtin_convertvector(values, Floats); }
LLAMARUNNER_INLINE Floats magnitudeOf(Floats values) { return Floats(Words(values) & 0x7FFFFFFF); }
LLAMARUNNER_INLINE Words splatWord(const void* from) { return Words(splat(load<float>(from))); }

LLAMARUNNER_INLINE Words repeatQuad(WordQuad quad) {
  return gatherQuads(reinterpret_cast<const std::byte*>(&quad), 0);
}

// Chosen bytes of every word. An index of 0x80 gives zero.
LLAMARUNNER_INLINE Words pickBytes(Words words, uint32_t indices) {
  constexpr uint32_t kNext = 0x04040404;
  return lookUp(words, repeatQuad(WordQuad{0, kNext, 2 * kNext, 3 * kNext} + indices));
}

// The bits of each byte that `mask` keeps, after a shift right; a negative one goes left.
LLAMARUNNER_INLINE Words bitsOf(Words bytes, int shift, uint8_t mask) {
  return (shift >= 0 ? bytes >> shift : bytes << -shift) & (mask * 0x01010101U);
}

// Four words from each of kLanes rows, as four vectors with a lane for each row.
LLAMARUNNER_INLINE void transposeWords(const void* from, size_t rowBytes, Words* out) {
  Words rows[4];
  LLAMARUNNER_UNROLL for (int row = 0; row < 4; ++row) {
    rows[row] = gatherQuads(static_cast<const std::byte*>(from) + (row * rowBytes), 4 * rowBytes);
  }
  const Words low[] = {zipLow(rows[0], rows[2]), zipLow(rows[1], rows[3])};
  const Words high[] = {zipHigh(rows[0], rows[2]), zipHigh(rows[1], rows[3])};
  out[0] = zipLow(low[0], low[1]);
  out[1] = zipHigh(low[0], low[1]);
  out[2] = zipLow(high[0], high[1]);
  out[3] = zipHigh(high[0], high[1]);
}

template <class Quad, class Vector>
LLAMARUNNER_INLINE Quad quadOf(const Vector& vector, int index) {
  return Quad{vector[4 * index], vector[(4 * index) + 1], vector[(4 * index) + 2],
              vector[(4 * index) + 3]};
}

LLAMARUNNER_INLINE WordQuad sumOfQuads(Words words) {
  auto sum = quadOf<WordQuad>(words, 0);
  LLAMARUNNER_UNROLL for (int at = 1; at < kLanes / 4; ++at) sum += quadOf<WordQuad>(words, at);
  return sum;
}

LLAMARUNNER_INLINE float largestLane(Floats values) {
  LLAMARUNNER_UNROLL for (int round = 0; round < 2; ++round) {
    const auto words = Words(values);
    values = larger(Floats(zipLow(words, words)), Floats(zipHigh(words, words)));
  }
  float largest = values[0];
  LLAMARUNNER_UNROLL for (int at = 4; at < kLanes; at += 4) {
    largest = values[at] > largest ? values[at] : largest;
  }
  return largest;
}

// e^x for x <= 0, as 2^n e^r with |r| <= ln(2) / 2 and Taylor's series for e^r. Below -60 it is
// zero, which also keeps slow denormals out of the sums.
LLAMARUNNER_INLINE Floats exponential(Floats x) {
  // Adding this leaves no bits for a fraction, and n + 127 in the lowest ones.
  constexpr float kRounder = 0x1.8p23F + 127;
  const Floats shifted = fma(x, splat(1.44269504F), splat(kRounder));
  const Floats r = fma(shifted - kRounder, splat(-0.693147181F), x);
  Floats series = fma(splat(1.0F / 720), r, splat(1.0F / 120));
  series = fma(fma(series, r, splat(1.0F / 24)), r, splat(1.0F / 6));
  series = fma(fma(fma(series, r, splat(0.5F)), r, splat(1)), r, splat(1));
  return Floats(Ints(series * Floats(Words(shifted) << 23)) & ~(x < -60));
}

LLAMARUNNER_INLINE Floats hyperbolicTangent(Floats x) {
  const Floats small = exponential(-2 * magnitudeOf(x));
  return Floats(Words((1 - small) / (1 + small)) | (Words(x) & 0x80000000));
}

}  // namespace llamarunner::LLAMARUNNER_VARIANT
