// Attention over an F16 KV cache, for AVX2.
//
// Below 64 queries the engine takes one query, one head and one key at a time. That is every
// decoding step, and with several deep streams it costs more than the weights. Here a unit of work
// is a few tokens with all the heads that share one KV head. The keys that any of them may see are
// gathered into tiles of 32, converted once, and used for every row, with the usual running
// softmax.
#include "kernels/attention.h"

#ifdef __x86_64__

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <vector>

#include "kernels/avx2.h"

namespace llamarunner {
namespace {

constexpr int64_t kTile = kBlockWidth;
constexpr int64_t kRowsPerUnit = 96;
constexpr int64_t kLargestHead = 256;
constexpr uint16_t kMasked = 0xFC00;  // minus infinity

template <class T>
T* rowOf(const ggml_tensor& tensor, int64_t i1, int64_t i2, int64_t i3) {
  return reinterpret_cast<T*>(static_cast<char*>(tensor.data) + (i1 * tensor.nb[1]) +
                              (i2 * tensor.nb[2]) + (i3 * tensor.nb[3]));
}

struct Operands {
  const ggml_tensor& out;
  const ggml_tensor& q = *out.src[0];
  const ggml_tensor& k = *out.src[1];
  const ggml_tensor& v = *out.src[2];
  const ggml_tensor* mask = out.src[3];
  const ggml_tensor* cells = out.src[5];  // for each column of the mask, its row in the cache
  int64_t keySize = k.ne[0];
  int64_t valueSize = v.ne[0];
  int64_t group = q.ne[2] / k.ne[2];

  bool isSupported() const {
    const bool hasSinksOrBiasOrSoftcap =
        out.src[4] || out.op_params[1] != 0 || out.op_params[2] != 0;
    return q.type == GGML_TYPE_F32 && k.type == GGML_TYPE_F16 && v.type == GGML_TYPE_F16 && mask &&
           mask->ne[2] == 1 && k.ne[2] == v.ne[2] && k.ne[3] == v.ne[3] &&
           !hasSinksOrBiasOrSoftcap && keySize % kLanes == 0 && valueSize % kBlockWidth == 0 &&
           std::max(keySize, valueSize) <= kLargestHead && group <= kRowsPerUnit;
  }
};

struct Unit {
  int64_t slice;
  int64_t kvHead;
  int64_t firstToken;
  int64_t tokens;
};

struct alignas(64) Scratch {
  std::array<float, kLargestHead * kTile> keys;  // transposed
  std::array<float, kTile * kLargestHead> values;
  std::array<float, kRowsPerUnit * kLargestHead> queries;
  std::array<float, kRowsPerUnit * kLargestHead> sums;  // of weighted values
  std::array<float, kRowsPerUnit * kLanes> weights;     // their totals, lane by lane
  std::array<float, kRowsPerUnit * kTile> mask;         // by token
  std::array<float, kBlockRows * kTile> scores;
  std::array<float, kRowsPerUnit> largest;
  std::array<bool, kRowsPerUnit> seesTile;  // by token
  std::vector<uint16_t> isSeen;
  std::vector<int32_t> columns;
};

class UnitRunner {
 public:
  UnitRunner(const Operands& operands, const Unit& unit, Scratch& scratch)
      : in_(operands), unit_(unit), scratch_(scratch), rows_(unit.tokens * operands.group) {}

  LLAMARUNNER_AVX2 void run() {
    start();
    findColumns();
    const auto count = std::ssize(scratch_.columns);
    for (int64_t first = 0; first < count; first += kTile) {
      const int32_t* columns = &scratch_.columns[first];
      gatherMask(columns, std::min(kTile, count - first));
      gatherKeysAndValues(columns, std::min(kTile, count - first));
      for (int64_t row = 0; row < rows_; row += kBlockRows) attend(row);
    }
    finish();
  }

 private:
  const uint16_t* maskRow(int64_t token) const {
    return rowOf<uint16_t>(*in_.mask, unit_.firstToken + token, 0, unit_.slice % in_.mask->ne[3]);
  }
  int64_t cellOf(int64_t column) const {
    return in_.cells ? rowOf<int32_t>(*in_.cells, unit_.slice, 0, 0)[column] : column;
  }
  // The rows that pad the last block repeat the last real one.
  int64_t tokenOf(int64_t row) const { return std::min(row, rows_ - 1) / in_.group; }
  int64_t headOf(int64_t row) const {
    return (unit_.kvHead * in_.group) + (std::min(row, rows_ - 1) % in_.group);
  }

  LLAMARUNNER_AVX2 void start() {
    const auto scale = std::bit_cast<float>(in_.out.op_params[0]);
    const int64_t padded = (rows_ + kBlockRows - 1) / kBlockRows * kBlockRows;
    for (int64_t row = 0; row < padded; ++row) {
      const float* query =
          rowOf<float>(in_.q, unit_.firstToken + tokenOf(row), headOf(row), unit_.slice);
      float* scaled = &scratch_.queries[row * in_.keySize];
      for (int64_t at = 0; at < in_.keySize; ++at) scaled[at] = query[at] * scale;
    }
    std::fill_n(scratch_.sums.data(), padded * in_.valueSize, 0.0F);
    std::fill_n(scratch_.weights.data(), padded * kLanes, 0.0F);
    // Finite, so that a row that has seen nothing yet subtracts it without making NaN.
    std::fill_n(scratch_.largest.data(), padded, -1e30F);
  }

  LLAMARUNNER_AVX2 void findColumns() {
    const int64_t width = in_.cells ? in_.cells->ne[0] : in_.k.ne[1];
    scratch_.isSeen.assign(width, 0);
    uint16_t* isSeen = scratch_.isSeen.data();
    for (int64_t token = 0; token < unit_.tokens; ++token) {
      const uint16_t* mask = maskRow(token);
      for (int64_t column = 0; column < width; ++column) isSeen[column] |= mask[column] ^ kMasked;
    }
    scratch_.columns.clear();
    for (int32_t column = 0; column < width; ++column) {
      if (isSeen[column] != 0 && cellOf(column) >= 0) scratch_.columns.push_back(column);
    }
  }

  LLAMARUNNER_AVX2 void gatherMask(const int32_t* columns, int64_t count) {
    const bool isRun = columns[count - 1] - columns[0] == count - 1;
    std::array<uint16_t, kTile> halves{};
    halves.fill(kMasked);
    for (int64_t token = 0; token < unit_.tokens; ++token) {
      const uint16_t* mask = maskRow(token);
      const uint16_t* tile = mask + columns[0];
      if (!isRun || count < kTile) {
        for (int64_t at = 0; at < count; ++at) halves[at] = mask[columns[at]];
        tile = halves.data();
      }
      uint16_t sees = 0;
      for (int64_t at = 0; at < kTile; ++at) sees |= tile[at] ^ kMasked;
      scratch_.seesTile[token] = sees != 0;
      widen(tile, kTile, &scratch_.mask[token * kTile]);
    }
  }

  LLAMARUNNER_AVX2 void gatherKeysAndValues(const int32_t* columns, int64_t count) {
    const int64_t stream = unit_.slice / (in_.q.ne[3] / in_.k.ne[3]);
    std::array<const uint16_t*, kTile> keys{};
    for (int64_t at = 0; at < kTile; ++at) {
      // A short tile is padded with its last key, which the mask hides.
      const int64_t cell = cellOf(columns[std::min(at, count - 1)]);
      keys[at] = rowOf<uint16_t>(in_.k, cell, unit_.kvHead, stream);
      widen(rowOf<uint16_t>(in_.v, cell, unit_.kvHead, stream), in_.valueSize,
            &scratch_.values[at * in_.valueSize]);
      prefetchAhead(columns + at, stream);
    }
    for (int64_t first = 0; first < kTile; first += kLanes) {
      for (int64_t at = 0; at < in_.keySize; at += kLanes) {
        widenTransposed(&keys[first], at, &scratch_.keys[(at * kTile) + first], kTile);
      }
    }
  }

  // One head's rows lie far apart in the cache, which defeats the hardware's prefetcher.
  LLAMARUNNER_AVX2 void prefetchAhead(const int32_t* column, int64_t stream) const {
    if (scratch_.columns.data() + scratch_.columns.size() - column <= kTile) return;
    const int64_t cell = cellOf(column[kTile]);
    for (const ggml_tensor* cache : {&in_.k, &in_.v}) {
      const uint16_t* row = rowOf<uint16_t>(*cache, cell, unit_.kvHead, stream);
      for (int64_t at = 0; at < cache->ne[0]; at += 32) __builtin_prefetch(row + at, 0, 2);
    }
  }

  // Takes the tile into the rows of one block.
  LLAMARUNNER_AVX2 void attend(int64_t firstRow) {
    std::array<int64_t, kBlockRows> tokens{};
    bool seesTile = false;
    for (int64_t row = 0; row < kBlockRows; ++row) {
      tokens[row] = tokenOf(firstRow + row);
      seesTile |= scratch_.seesTile[tokens[row]];
    }
    if (!seesTile) return;
    float* scores = scratch_.scores.data();
    for (int64_t row = 0; row < kBlockRows; ++row) {
      std::copy_n(&scratch_.mask[tokens[row] * kTile], kTile, scores + (row * kTile));
    }
    multiplyAddBlock(&scratch_.queries[firstRow * in_.keySize], in_.keySize, scratch_.keys.data(),
                     scores, kTile);
    for (int64_t row = 0; row < kBlockRows; ++row) weigh(firstRow + row, scores + (row * kTile));
    for (int64_t at = 0; at < in_.valueSize; at += kBlockWidth) {
      multiplyAddBlock(scores, kTile, &scratch_.values[at],
                       &scratch_.sums[(firstRow * in_.valueSize) + at], in_.valueSize);
    }
  }

  // Turns a row's scores into weights, relative to the largest score that it has met.
  LLAMARUNNER_AVX2 void weigh(int64_t row, float* scores) {
    __m256 total = _mm256_loadu_ps(&scratch_.weights[row * kLanes]);
    float& largest = scratch_.largest[row];
    if (const float largestHere = largestOfBlockRow(scores); largestHere > largest) {
      const __m256 shrink = exponential(_mm256_set1_ps(largest - largestHere));
      total *= shrink;
      float* sums = &scratch_.sums[row * in_.valueSize];
      for (int64_t at = 0; at < in_.valueSize; at += kLanes) {
        _mm256_storeu_ps(sums + at, _mm256_loadu_ps(sums + at) * shrink);
      }
      largest = largestHere;
    }
    const __m256 reference = _mm256_set1_ps(largest);
    for (int64_t at = 0; at < kTile; at += kLanes) {
      const __m256 weights = exponential(_mm256_loadu_ps(scores + at) - reference);
      _mm256_storeu_ps(scores + at, weights);
      total += weights;
    }
    _mm256_storeu_ps(&scratch_.weights[row * kLanes], total);
  }

  LLAMARUNNER_AVX2 void finish() const {
    for (int64_t row = 0; row < rows_; ++row) {
      float total = 0;
      for (int64_t lane = 0; lane < kLanes; ++lane)
        total += scratch_.weights[(row * kLanes) + lane];
      const float scale = total == 0 ? 0 : 1 / total;
      const float* sums = &scratch_.sums[row * in_.valueSize];
      auto* out = rowOf<float>(in_.out, headOf(row), unit_.firstToken + tokenOf(row), unit_.slice);
      for (int64_t at = 0; at < in_.valueSize; ++at) out[at] = sums[at] * scale;
    }
  }

  const Operands& in_;
  const Unit unit_;
  Scratch& scratch_;
  const int64_t rows_;
};

}  // namespace

bool computeAttention(const ggml_tensor& op, int thread, int threadCount) {
  const Operands operands{op};
  if (!operands.isSupported()) return false;
  const int64_t tokens = operands.q.ne[1];
  const int64_t kvHeads = operands.k.ne[2];
  const int64_t slices = operands.q.ne[3];
  // With so few units that most threads would idle, the engine's finer split does better.
  if (4 * tokens * kvHeads * slices < threadCount) return false;
  const int64_t wanted = (threadCount + (kvHeads * slices) - 1) / (kvHeads * slices);
  const int64_t tokensPerUnit =
      std::min(kRowsPerUnit / operands.group, (tokens + wanted - 1) / wanted);
  const int64_t blocks = (tokens + tokensPerUnit - 1) / tokensPerUnit;

  // On the heap, because every thread of the process would pay for a large thread-local.
  thread_local const auto scratch = std::make_unique<Scratch>();
  for (int64_t index = thread; index < slices * kvHeads * blocks; index += threadCount) {
    const int64_t first = index / (slices * kvHeads) * tokensPerUnit;
    const Unit unit{index % slices, index / slices % kvHeads, first,
                    std::min(tokensPerUnit, tokens - first)};
    UnitRunner(operands, unit, *scratch).run();
  }
  return true;
}

}  // namespace llamarunner

#else

bool llamarunner::computeAttention(const ggml_tensor&, int, int) { return false; }

#endif
