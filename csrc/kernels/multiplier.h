// One worker's part in a product. See strip.h.
#pragma once

#include "kernels/strip.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

template <class Format>
class Multiplier {
  using Tile = typename Format::Tile;
  using Inputs = typename Tile::Inputs;
  static constexpr BlockShape kShape = blockShapeOf(Format::kType);
  static constexpr int64_t kChunkBlocks = Tile::kColumns / kShape.columns;
  static constexpr size_t kChunkBytes = kChunkBlocks * kShape.bytes * kPanelRows;  // of one panel
  // The prefetch distance. Two sequential runs do best with a shorter one, unless a block's scale
  // is at its end, so that the whole block is needed at once.
  static constexpr size_t kLookaheadBytes = kStripPanels == 1 || kShape.endsWithScale ? 6144 : 4096;
  // Up to this many tokens, memory sets the pace.
  static constexpr int kMostStreamed = std::min(2 * kStripPanels, Tile::kMostUndecoded);
  static constexpr int kRuns = Lookahead::kRuns;
  static constexpr size_t kWindowBytes = 64 << 10;

 public:
  static size_t inputBytes(const Product& product) {
    return product.inputs * divideUp(product.matrix.columns, Tile::kColumns) * sizeof(Inputs);
  }

  explicit Multiplier(const Product& product)
      : product_(product),
        rowBytes_(product.matrix.rowBytes()),
        blocks_(divideUp(product.matrix.columns, kShape.columns)),
        chunks_(divideUp(blocks_, kChunkBlocks)) {}

  // `out` is by chunk, then by input.
  void prepareInputs(const Worker& worker, std::byte* out) const {
    const Range share = worker.shareOf(product_.inputs * chunks_);
    for (int64_t at = share.first; at < share.end;) {
      const int64_t input = at / chunks_;
      const float* values = product_.input(input);
      for (int64_t chunk = at % chunks_; chunk < chunks_ && at < share.end; ++chunk, ++at) {
        prepare(values + (chunk * Tile::kColumns), chunk,
                reinterpret_cast<Inputs*>(out)[(chunk * product_.inputs) + input]);
      }
    }
  }

  void multiply(const std::byte* inputs, const Assignment& work) const {
    BandView band;
    band.count = std::ssize(work.outputs);
    band.weights = work.weights;
    band.outputs = work.outputs.data();
    const auto outputsEach = static_cast<int32_t>(product_.outputs / product_.inputs);
    for (int64_t at = 0; at < band.count; ++at)
      band.inputs[at] = reinterpret_cast<const Inputs*>(inputs) + (band.outputs[at] / outputsEach);
    for (int64_t index = work.strips.first; index < work.strips.end; ++index) {
      const Strip strip = stripOf(band, index);
      if (band.count > Tile::kMostUndecoded) {
        multiplyStrip<true>(band, strip, fetchingFor(work, index, strip));
      } else if constexpr (Tile::kMostUndecoded > 0) {
        multiplyStrip<false>(band, strip, fetchingFor(work, index, strip));
      }
    }
  }

 private:
  struct BandView {
    int64_t count;
    const std::byte* weights;
    const int32_t* outputs;
    const Inputs* inputs[kBandOutputs];  // of the first chunk
  };

  struct Strip {
    int64_t firstPanel;
    int64_t panelsApart;
  };

  // What to prefetch while a strip is multiplied.
  struct Fetching {
    uintptr_t start;
    uintptr_t end;      // of the first run
    size_t chunkBytes;  // of each run
    size_t toNextRun;
  };

  // Memory delivers two sequential runs faster than one, so for a few tokens a strip of two panels
  // takes one from each half of the matrix. For more it takes neighbours, whose outputs lie
  // together.
  Strip stripOf(const BandView& band, int64_t index) const {
    const int64_t panelCount = product_.matrix.panelCount();
    const int64_t first = index * kStripPanels;
    if (const auto listed = product_.panels; !listed.empty()) {
      const int64_t second = first + 1 < std::ssize(listed) ? listed[first + 1] : panelCount;
      return {listed[first], second - listed[first]};
    }
    if (kStripPanels > 1 && band.count <= kMostStreamed)
      return {index, divideUp(panelCount, kStripPanels)};
    return {first, 1};
  }

  // A short strip repeats the matrix's last panel.
  int64_t panelOf(Strip strip, int at) const {
    return std::min(strip.firstPanel + (at * strip.panelsApart), product_.matrix.panelCount() - 1);
  }

  Fetching fetchingFor(const Assignment& work, int64_t index, Strip strip) const {
    const size_t panelBytes = kPanelRows * rowBytes_;
    const auto addressOf = [&](int64_t panel) {
      return reinterpret_cast<uintptr_t>(work.weights) + (panel * panelBytes);
    };
    const bool goesOn = index + 1 < work.expected.end;
    if (const auto listed = product_.panels; !listed.empty()) {
      if (!goesOn || kStripPanels > 1) return {};
      return {addressOf(listed[index + 1]), UINTPTR_MAX, kChunkBytes};
    }
    const bool isStreamed = std::ssize(work.outputs) <= kMostStreamed;
    // Two windows must fit in the second-level cache.
    if (kStripPanels == 1 && isStreamed && panelBytes <= 2 * kWindowBytes)
      return nextWindow(work, index);
    // Either each panel continues a run of its own, or the strip is one run. Unless a run's chunks
    // are used in the order that they lie in, the whole next strip is fetched.
    const bool isRunEach = kStripPanels == 1 || (isStreamed && strip.panelsApart > 1);
    const int64_t runPanels = isRunEach ? 1 : kStripPanels;
    const size_t distance =
        product_.isInterleaved && isRunEach ? kLookaheadBytes : runPanels * panelBytes;
    return {addressOf(strip.firstPanel) + distance,
            goesOn ? UINTPTR_MAX : addressOf(strip.firstPanel + runPanels), runPanels * kChunkBytes,
            kStripPanels > 1 && isRunEach ? strip.panelsApart * panelBytes : 0};
  }

  // A strip of one panel is a single run. So while one window of panels is multiplied, the next is
  // fetched as several runs side by side. After the last come the worker's next weights.
  Fetching nextWindow(const Assignment& work, int64_t index) const {
    const size_t panelBytes = kPanelRows * rowBytes_;
    const size_t window = std::max<size_t>(1, (kWindowBytes + (panelBytes / 2)) / panelBytes);
    std::span from(work.weights + (work.expected.first * panelBytes),
                   work.expected.size() * panelBytes);
    size_t ahead = index - work.expected.first + window;
    if (std::cmp_greater_equal(ahead, work.expected.size())) {
      ahead -= work.expected.size();
      from = work.next;
    }
    if (ahead * panelBytes >= from.size()) return {};
    from = from.subspan(ahead / window * window * panelBytes);
    return {reinterpret_cast<uintptr_t>(from.data()) + (ahead % window * panelBytes / kRuns),
            UINTPTR_MAX, kChunkBytes / kRuns, std::min(from.size(), window * panelBytes) / kRuns};
  }

  int64_t blocksIn(int64_t chunk) const {
    return std::min(kChunkBlocks, blocks_ - (chunk * kChunkBlocks));
  }

  LLAMARUNNER_INLINE void prepare(const float* values, int64_t chunk, Inputs& out) const {
    float padded[Tile::kColumns];
    const int64_t columns = product_.matrix.columns - (chunk * Tile::kColumns);
    if (columns < blocksIn(chunk) * kShape.columns) {
      std::fill(std::copy_n(values, columns, padded), padded + Tile::kColumns, 0.0F);
      values = padded;
    }
    Tile::prepare(values, blocksIn(chunk), out);
  }

  template <bool IsDecoded>
  __attribute__((noinline)) void multiplyStrip(const BandView& band, Strip strip,
                                               const Fetching& fetching) const {
    const std::byte* starts[kStripPanels];
    for (int at = 0; at < kStripPanels; ++at) {
      const int64_t panel = panelOf(strip, at);
      const int64_t row = product_.isInterleaved
                              ? panel * kPanelRows
                              : std::max<int64_t>(0, product_.matrix.firstRowOf(panel));
      starts[at] = band.weights + (row * rowBytes_);
    }
    constexpr int kTokens =
        IsDecoded ? Tile::kDecodedTokens : std::min(Tile::kTokens, Tile::kMostUndecoded);
    const int64_t passes = divideUp(band.count, kTokens);
    // Decoding counts as one more pass.
    const size_t bytesEachPart =
        divideUp(fetching.chunkBytes, kChunkParts * (passes + (IsDecoded ? 1 : 0)));

    alignas(kCacheLine) Tile tile;
    alignas(kCacheLine) std::byte interleaved[kStripPanels][kChunkBytes];
    alignas(kCacheLine) StripFloats sums[kBandOutputs];
    std::memset(sums, 0, band.count * sizeof(StripFloats));
    for (int64_t index = 0; index < chunks_; ++index) {
      Chunk<Format> chunk{.blocks = kChunkBlocks == 1 ? 1 : blocksIn(index)};
      LLAMARUNNER_UNROLL for (int at = 0; at < kStripPanels; ++at) {
        chunk.panels[at] = interleavedChunk(starts[at], index, interleaved[at]);
      }
      const uintptr_t address = fetching.start + (index * fetching.chunkBytes);
      Lookahead ahead{address, address < fetching.end ? bytesEachPart : 0,
                      IsDecoded ? 0 : fetching.toNextRun};
      const bool writes = IsDecoded && index + 1 == chunks_;
      const Operands operands{tile, chunk, band, index * product_.inputs, strip, writes};
      tile.decodeScales(chunk);
      if constexpr (IsDecoded) tile.decodeWeights(chunk, ahead);
      multiplyBand<kTokens, IsDecoded>(operands, 0, passes, sums, ahead);
    }
    if constexpr (!IsDecoded) write(sums, strip, band, {0, band.count});
  }

  LLAMARUNNER_INLINE const std::byte* interleavedChunk(const std::byte* panel, int64_t chunk,
                                                       std::byte* room) const {
    if (product_.isInterleaved) return panel + (chunk * kChunkBytes);
    interleaveChunk(panel, chunk, room);
    return room;
  }

  __attribute__((noinline)) void interleaveChunk(const std::byte* rows, int64_t chunk,
                                                 std::byte* out) const {
    const size_t offset = chunk * kChunkBytes / kPanelRows;
    const size_t bytes = blocksIn(chunk) * kShape.bytes;
    const int64_t missingRows = std::max<int64_t>(0, kPanelRows - product_.matrix.rows);
    size_t stride = rowBytes_;
    rows += offset;
    // Zeros fill out a matrix that is smaller than a panel, or whose rows end in part of a block.
    std::byte padded[kChunkBytes];
    if (missingRows > 0 || offset + bytes > rowBytes_) {
      std::memset(padded, 0, kPanelRows * bytes);
      for (int64_t row = missingRows; row < kPanelRows; ++row, rows += rowBytes_)
        std::memcpy(padded + (row * bytes), rows, std::min(bytes, rowBytes_ - offset));
      rows = padded;
      stride = bytes;
    }
    interleaveBlocks(kShape, rows, stride, blocksIn(chunk), out);
  }

  struct Operands {
    const Tile& tile;
    const Chunk<Format>& chunk;
    const BandView& band;
    int64_t inputOffset;
    Strip strip;
    // Writing misses the cache, so each pass over a tile of the last chunk writes its own outputs
    // while the next one multiplies.
    bool writes;
  };

  // The band's outputs from `first` on, in passes of nearly one size and `Tokens` at most. Nine
  // tokens take less time as five and four than as eight and one.
  template <int Tokens, bool IsDecoded>
  LLAMARUNNER_INLINE void multiplyBand(const Operands& in, int64_t first, int64_t passes,
                                       StripFloats* sums, Lookahead& ahead) const {
    for (; in.band.count - first > (Tokens - 1) * passes; first += Tokens, --passes) {
      const Inputs* inputs[Tokens];
      LLAMARUNNER_UNROLL for (int at = 0; at < Tokens; ++at) {
        inputs[at] = in.band.inputs[first + at] + in.inputOffset;
      }
      // This many tokens never prefetch a second run. Telling the compiler so frees a register.
      if constexpr (IsDecoded || Tokens > kMostStreamed) ahead.toNextRun = 0;
      in.tile.template multiply<Tokens, IsDecoded>(in.chunk, inputs, sums + first, ahead);
      if (in.writes) write(sums, in.strip, in.band, {first, first + Tokens});
    }
    if constexpr (Tokens > 1) multiplyBand<Tokens - 1, IsDecoded>(in, first, passes, sums, ahead);
  }

  LLAMARUNNER_INLINE void write(const StripFloats* sums, Strip strip, const BandView& band,
                                Range tokens) const {
    const int64_t rows = product_.matrix.rows;
    const int64_t firstRow = strip.firstPanel * kPanelRows;
    const int64_t rowsApart = strip.panelsApart * kPanelRows;
    if (firstRow + ((kStripPanels - 1) * rowsApart) + kPanelRows > rows)
      return writeLast(sums, strip, band, tokens);
    float* const start = product_.output + firstRow;
    LLAMARUNNER_KEEP_LOOP for (int64_t at = tokens.first; at < tokens.end; ++at) {
      float* output = start + (band.outputs[at] * rows);
      LLAMARUNNER_UNROLL for (int side = 0; side < kSides; ++side) {
        store(sums[at][side],
              output + (side / kPanelSides * rowsApart) + (side % kPanelSides * kLanes));
      }
    }
  }

  // For a strip that lacks a panel, or whose last panel repeats rows.
  __attribute__((noinline)) void writeLast(const StripFloats* sums, Strip strip,
                                           const BandView& band, Range tokens) const {
    const Matrix& matrix = product_.matrix;
    for (int side = 0; side < kSides; side += kPanelSides) {
      const int64_t panel = strip.firstPanel + (side / kPanelSides * strip.panelsApart);
      if (panel >= matrix.panelCount()) return;
      const int64_t row = panel * kPanelRows;
      const int64_t repeated = row - matrix.firstRowOf(panel);
      for (int64_t at = tokens.first; at < tokens.end; ++at) {
        std::memcpy(product_.output + (band.outputs[at] * matrix.rows) + row,
                    reinterpret_cast<const float*>(sums[at] + side) + repeated,
                    (kPanelRows - repeated) * sizeof(float));
      }
    }
  }

  const Product& product_;
  size_t rowBytes_;
  int64_t blocks_;
  int64_t chunks_;
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
