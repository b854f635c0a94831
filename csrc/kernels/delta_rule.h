// One worker's part in a delta rule. See recurrence.h.
//
// A state's rows do not depend on each other. So a strip of them is transposed into the first-level
// cache, a lane for each row, and stays there for all the tokens. One pass over it for each token
// updates it, multiplies it by the query, and multiplies it by the next token's key.
#pragma once

#include "kernels/strip.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

class StateStrip {
 public:
  static constexpr int64_t kRows = int64_t{kSides} * kLanes;

  StateStrip(const DeltaRule& job, int64_t index)
      : job_(job),
        offset_(index * kRows * job.size),
        firstRow_(index * kRows % job.size),
        head_(index * kRows / job.size % job.heads),
        stream_(index * kRows / job.size / job.heads) {}

  void run() {
    read();
    for (int64_t token = 0; token < job_.tokens; ++token) advance(token);
    write();
  }

 private:
  // An operand's row for this head. Queries and keys may have fewer heads, which then repeat.
  const float* of(const ggml_tensor& operand, int64_t token) const {
    return rowOf<const float>(operand, head_ % operand.ne[1], std::min(token, job_.tokens - 1),
                              stream_);
  }

  LLAMARUNNER_INLINE void read() {
    const int64_t size = job_.size;
    const float* rows = job_.oldStates + offset_;
    const float* key = of(job_.keys, 0);
    StripFloats recalled{};
    for (int64_t first = 0; first < size; first += 4) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        Words words[4];
        transposeWords(rows + (side * kLanes * size) + first, size * sizeof(float), words);
        LLAMARUNNER_UNROLL for (int at = 0; at < 4; ++at) {
          columns_[first + at][side] = Floats(words[at]);
          recalled[side] = fma(Floats(words[at]), splat(key[first + at]), recalled[side]);
        }
      }
    }
    std::memcpy(recalled_, recalled, sizeof recalled);
  }

  LLAMARUNNER_INLINE void advance(int64_t token) {
    const int64_t size = job_.size;
    const float* query = of(job_.queries, token);
    const float* key = of(job_.keys, token);
    const float* nextKey = of(job_.keys, token + 1);
    const Floats decay = splat(std::exp(*of(job_.logDecays, token)));
    StripFloats change;
    LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
      const auto value = load<Floats>(of(job_.values, token) + firstRow_ + (side * kLanes));
      change[side] = fma(-decay, recalled_[side], value) * *of(job_.rates, token);
    }
    // Tokens lie too far apart for the CPU to fetch them by itself.
    const float* comingQuery = of(job_.queries, token + 1);
    const float* comingKey = of(job_.keys, token + 2);
    __builtin_prefetch(of(job_.values, token + 1) + firstRow_);
    constexpr int64_t kLineFloats = kCacheLine / sizeof(float);
    Lookahead nextStrip{reinterpret_cast<uintptr_t>(job_.oldStates + offset_ + (kRows * size)),
                        token + 1 == job_.tokens ? kRows * kCacheLine : 0};

    StripFloats answer{};
    StripFloats recalled{};
    for (int64_t first = 0; first < size; first += kLineFloats) {
      __builtin_prefetch(comingQuery + first);
      __builtin_prefetch(comingKey + first);
      nextStrip.advance();
      LLAMARUNNER_UNROLL for (int64_t at = first; at < first + kLineFloats; ++at) {
        LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
          const Floats column = fma(change[side], splat(key[at]), columns_[at][side] * decay);
          answer[side] = fma(column, splat(query[at]), answer[side]);
          recalled[side] = fma(column, splat(nextKey[at]), recalled[side]);
          columns_[at][side] = column;
        }
      }
    }
    float* out = static_cast<float*>(job_.out.data) + firstRow_ +
                 (((((stream_ * job_.tokens) + token) * job_.heads) + head_) * size);
    LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
      store(answer[side] * scale_, out + (side * kLanes));
      recalled_[side] = recalled[side];
    }
  }

  LLAMARUNNER_INLINE void write() const {
    const int64_t size = job_.size;
    for (int64_t row = 0; row < kRows; row += 4) {
      float* rows = job_.newStates + offset_ + (row * size);
      for (int64_t first = 0; first < size; first += kLanes) {
        Words words[4];
        transposeWords(reinterpret_cast<const float*>(columns_[first]) + row, sizeof(StripFloats),
                       words);
        LLAMARUNNER_UNROLL for (int at = 0; at < 4; ++at) {
          store(words[at], rows + (at * size) + first);
        }
      }
    }
  }

  StripFloats columns_[DeltaRule::kLargestHead];
  StripFloats recalled_;  // what each row gives for the coming token's key
  const DeltaRule& job_;
  int64_t offset_;
  int64_t firstRow_;
  int64_t head_;
  int64_t stream_;
  float scale_ = 1 / std::sqrt(static_cast<float>(job_.size));
};

inline void computeDeltaRule(const DeltaRule& job, const Worker& worker) {
  const Range share = worker.shareOf(job.streams * job.heads * job.size / StateStrip::kRows);
  for (int64_t index = share.first; index < share.end; ++index) StateStrip(job, index).run();
}

}  // namespace llamarunner::LLAMARUNNER_VARIANT
