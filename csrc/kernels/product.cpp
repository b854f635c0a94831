#include "kernels/product.h"

#ifdef __x86_64__
#include <algorithm>
#include <memory>
#include <new>

#include "kernels/block_formats.h"
#include "kernels/superblock_formats.h"
#include "kernels/transposing.h"
#include "kernels/work_share.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops a vector type's alignment
namespace llamarunner {
namespace {

// Tokens that share one decoding of the weights. More would push their inputs out of the cache.
constexpr int64_t kBandTokens = 64;
constexpr size_t kLookaheadBytes = 6144;

int64_t divideUp(int64_t count, int64_t size) { return (count + size - 1) / size; }

template <typename Use>
auto withFormat(ggml_type type, const Use& use) {
  if (type == GGML_TYPE_Q8_0) return use(FormatQ8_0{});
  if (type == GGML_TYPE_Q4_0) return use(FormatQ4_0{});
  if (type == GGML_TYPE_Q4_K) return use(FormatQ4_K{});
  return use(FormatQ6_K{});
}

// The scratch memory holds each worker's share, then the inputs by band, chunk and token.
template <typename Format>
class Multiplier {
 public:
  Multiplier(const Product& product, const Worker& worker)
      : product_(product),
        worker_(worker),
        chunks_(divideUp(product.matrix.columns, kChunkColumns)),
        blocks_(product.matrix.columns / Format::kBlockColumns) {
    void* start = worker.scratch;
    size_t room = 2 * sizeof(WorkShare);
    shares_ =
        static_cast<WorkShare*>(std::align(alignof(WorkShare), sizeof(WorkShare), start, room));
    inputs_ = reinterpret_cast<Inputs*>(shares_ + worker.count);
  }

  void run() const {
    const int64_t panels = product_.matrix.panelCount();
    const int64_t tasks = panels * divideUp(product_.tokens, kBandTokens);
    new (shares_ + worker_.index) WorkShare(tasks * worker_.index / worker_.count,
                                            tasks * (worker_.index + 1) / worker_.count);
    quantizeShare();
    worker_.waitForAll();
    for (int turn = 0; turn < worker_.count; ++turn) {
      WorkShare& share = shares_[(worker_.index + turn) % worker_.count];
      while (const auto run = share.take(/*isOwner=*/turn == 0)) {
        for (int64_t task = run->first; task < run->end; ++task) {
          multiplyPanel(task % panels, task / panels * kBandTokens,
                        task + 1 < run->end || run->goesOn);
        }
      }
    }
  }

 private:
  using Inputs = Format::Inputs;
  static constexpr int64_t kChunkBlocks = kChunkColumns / Format::kBlockColumns;
  static constexpr size_t kChunkBytes = kChunkBlocks * Format::kShape.bytes * kPanelRows;

  int64_t blocksIn(int64_t chunk) const {
    return std::min(kChunkBlocks, blocks_ - (chunk * kChunkBlocks));
  }
  int64_t tokensIn(int64_t band) const { return std::min(kBandTokens, product_.tokens - band); }
  Inputs* inputsOf(int64_t band, int64_t chunk) const {
    return inputs_ + (band * chunks_) + (chunk * tokensIn(band));
  }

  void quantizeShare() const {
    const int64_t total = product_.tokens * chunks_;
    const int64_t end = total * (worker_.index + 1) / worker_.count;
    for (int64_t at = total * worker_.index / worker_.count; at < end;) {
      const int64_t token = at / chunks_;
      const int64_t band = token / kBandTokens * kBandTokens;
      const float* values = product_.input(token);
      for (int64_t chunk = at % chunks_; chunk < chunks_ && at < end; ++chunk, ++at) {
        Format::quantize(values + (chunk * kChunkColumns), blocksIn(chunk),
                         inputsOf(band, chunk)[token - band]);
      }
    }
  }

  LLAMARUNNER_AVX2 void multiplyPanel(int64_t panel, int64_t band, bool goesOn) const {
    const int64_t tokens = tokensIn(band);
    const size_t rowBytes = blocks_ * Format::kShape.bytes;
    const int64_t firstRow =
        product_.isInterleaved ? panel * kPanelRows : product_.matrix.firstRowOf(panel);
    const std::byte* start = product_.weights + (firstRow * rowBytes);
    // A chunk of plain rows is spread over the whole panel, so the next panel is fetched.
    const size_t distance = product_.isInterleaved ? kLookaheadBytes : kPanelRows * rowBytes;
    const size_t bytesEachPart = divideUp(kChunkBytes, kChunkParts * divideUp(tokens, kTileTokens));
    alignas(32) std::byte transposed[kChunkBytes];
    typename Format::Weights weights;
    PanelFloats sums[kBandTokens];
    std::memset(sums, 0, tokens * sizeof(PanelFloats));
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
      const int64_t blocks = blocksIn(chunk);
      const size_t offset = chunk * kChunkBytes;
      if (!product_.isInterleaved) {
        interleaveBlocks(Format::kShape, start + (offset / kPanelRows), rowBytes, blocks,
                         transposed);
      }
      const bool isNeeded = goesOn || offset + distance < kPanelRows * rowBytes;
      const Lookahead ahead{reinterpret_cast<uintptr_t>(start) + offset + distance,
                            isNeeded ? bytesEachPart : 0};
      Format::decode(product_.isInterleaved ? start + offset : transposed, blocks, weights);
      multiplyTiles(weights, inputsOf(band, chunk), blocks, tokens, sums, ahead);
    }
    store(sums, panel, band);
  }

  LLAMARUNNER_AVX2_INLINE static void multiplyTiles(const Format::Weights& weights,
                                                    const Inputs* inputs, int64_t blocks,
                                                    int64_t tokens, PanelFloats* sums,
                                                    Lookahead ahead) {
    for (; tokens >= kTileTokens;
         tokens -= kTileTokens, inputs += kTileTokens, sums += kTileTokens) {
      Format::template multiply<kTileTokens>(weights, inputs, blocks, sums, ahead);
    }
    if (tokens == 3) Format::template multiply<3>(weights, inputs, blocks, sums, ahead);
    if (tokens == 2) Format::template multiply<2>(weights, inputs, blocks, sums, ahead);
    if (tokens == 1) Format::template multiply<1>(weights, inputs, blocks, sums, ahead);
  }

  LLAMARUNNER_AVX2_INLINE void store(const PanelFloats* sums, int64_t panel, int64_t band) const {
    const int64_t rows = product_.matrix.rows;
    const int64_t repeated = (panel * kPanelRows) - product_.matrix.firstRowOf(panel);
    float* output = product_.output + (band * rows) + (panel * kPanelRows);
    for (int64_t token = 0; token < tokensIn(band); ++token, output += rows) {
      const auto* values = reinterpret_cast<const float*>(sums[token]);
      // A copy of a known size is a few stores, not a call.
      if (repeated == 0) {
        std::memcpy(output, values, sizeof(PanelFloats));
      } else {
        std::memcpy(output, values + repeated, (kPanelRows - repeated) * sizeof(float));
      }
    }
  }

  const Product& product_;
  const Worker& worker_;
  int64_t chunks_;
  int64_t blocks_;
  WorkShare* shares_;
  Inputs* inputs_;
};

}  // namespace

size_t productScratchBytes(const Matrix& matrix, int64_t tokens, int workers) {
  const size_t each = withFormat(
      matrix.type, []<typename Format>(Format) { return sizeof(typename Format::Inputs); });
  return ((workers + 1) * sizeof(WorkShare)) +
         (each * tokens * divideUp(matrix.columns, kChunkColumns));
}

void computeProduct(const Product& product, const Worker& worker) {
  withFormat(product.matrix.type,
             [&]<typename Format>(Format) { Multiplier<Format>(product, worker).run(); });
}

}  // namespace llamarunner
// NOLINTEND(modernize-avoid-c-arrays)
#else
namespace llamarunner {

// No weights are interleaved on other CPUs.
size_t productScratchBytes(const Matrix& /*matrix*/, int64_t /*tokens*/, int /*workers*/) {
  return 0;
}
void computeProduct(const Product& /*product*/, const Worker& /*worker*/) {}

}  // namespace llamarunner
#endif
