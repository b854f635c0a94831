// Computes a LowRankRun. See low_rank.h.
#pragma once

#include "kernels/strip.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

template <class Value>
class LowRankAdder {
  // Columns take turns among a few sums, so that one token does not wait for each addition.
  static constexpr int kTurns = kPanelSides == 1 ? 4 : 2;
  static constexpr int kTokens = kRegisters * 3 / 4 / (kTurns * kPanelSides);
  static constexpr size_t kAheadBytes = 4096;

 public:
  explicit LowRankAdder(const LowRankRun& run) : run_(run), matrices_(run.matrices) {}

  template <int Tokens = kTokens>
  void addFrom(size_t token) const {
    for (; token + Tokens <= run_.inputs.size(); token += Tokens) add<Tokens>(token);
    if constexpr (Tokens > 1) addFrom<Tokens - 1>(token);
  }

 private:
  template <int Tokens>
  __attribute__((noinline)) void add(size_t first) const {
    const auto* down = reinterpret_cast<const Value*>(matrices_.panels.data());
    const int64_t width = GGML_PAD(matrices_.rank, kPanelRows);
    const Value* up = down + (width * matrices_.inputs);
    const float* middles[Tokens];
    for (int token = 0; token < Tokens; ++token) middles[token] = run_.middle + (token * width);
    Floats sums[Tokens][kPanelSides];
    for (int64_t row = 0; row < width; row += kPanelRows) {
      multiply(down + (row * matrices_.inputs), matrices_.inputs, &run_.inputs[first], sums);
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
        LLAMARUNNER_UNROLL for (int side = 0; side < kPanelSides; ++side) {
          store(sums[token][side] * run_.scale,
                run_.middle + (token * width) + row + (side * kLanes));
        }
      }
    }
    for (int64_t panel = run_.panels.first; panel < run_.panels.end; ++panel) {
      const int64_t row = panel * kPanelRows;
      multiply(up + (row * matrices_.rank), matrices_.rank, middles, sums);
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
        LLAMARUNNER_UNROLL for (int side = 0; side < kPanelSides; ++side) {
          addTo(run_.outputs[first + token], row + (side * kLanes), sums[token][side]);
        }
      }
    }
  }

  LLAMARUNNER_INLINE void addTo(float* output, int64_t row, Floats sums) const {
    if (row + kLanes <= matrices_.outputs)
      return store(load<Floats>(output + row) + sums, output + row);
    float last[kLanes];
    store(sums, last);
    for (int64_t at = row; at < matrices_.outputs; ++at) output[at] += last[at - row];
  }

  template <int Tokens>
  LLAMARUNNER_INLINE static void multiply(const Value* panel, int64_t columns,
                                          const float* const* inputs,
                                          Floats (&out)[Tokens][kPanelSides]) {
    Floats sums[kTurns][Tokens][kPanelSides];
    LLAMARUNNER_UNROLL for (auto& turn : sums) {
      LLAMARUNNER_UNROLL for (auto& token : turn) {
        LLAMARUNNER_UNROLL for (Floats& sum : token) sum = Floats{};
      }
    }
    int64_t column = 0;
    for (; column + kTurns <= columns; column += kTurns) {
      const auto ahead = reinterpret_cast<uintptr_t>(panel + (column * kPanelRows)) + kAheadBytes;
      LLAMARUNNER_UNROLL for (size_t at = 0; at < kTurns * kPanelRows * sizeof(Value);
                              at += kCacheLine) {
        Lookahead::fetch(ahead + at);
      }
      LLAMARUNNER_UNROLL for (int turn = 0; turn < kTurns; ++turn) {
        addColumn(panel, column + turn, inputs, sums[turn]);
      }
    }
    for (; column < columns; ++column) addColumn(panel, column, inputs, sums[0]);
    LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
      LLAMARUNNER_UNROLL for (int side = 0; side < kPanelSides; ++side) {
        out[token][side] = sums[0][token][side];
        LLAMARUNNER_UNROLL for (int turn = 1; turn < kTurns; ++turn) {
          out[token][side] += sums[turn][token][side];
        }
      }
    }
  }

  template <int Tokens>
  LLAMARUNNER_INLINE static void addColumn(const Value* panel, int64_t column,
                                           const float* const* inputs,
                                           Floats (&sums)[Tokens][kPanelSides]) {
    LLAMARUNNER_UNROLL for (int side = 0; side < kPanelSides; ++side) {
      const Value* from = panel + (column * kPanelRows) + (side * kLanes);
      const Floats weights = sizeof(Value) == 2 ? widenHalves(from) : load<Floats>(from);
      LLAMARUNNER_UNROLL for (int token = 0; token < Tokens; ++token) {
        sums[token][side] = fma(weights, splat(inputs[token][column]), sums[token][side]);
      }
    }
  }

  const LowRankRun& run_;
  const LowRank& matrices_;
};

inline void addLowRank(const LowRankRun& run) {
  if (run.matrices.isHalf) return LowRankAdder<ggml_fp16_t>(run).addFrom(0);
  LowRankAdder<float>(run).addFrom(0);
}

}  // namespace llamarunner::LLAMARUNNER_VARIANT
