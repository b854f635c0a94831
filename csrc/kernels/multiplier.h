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
  static constexpr int kMostStreamed = std::min(4, Tile::kMostUndecoded);

 public:
  static size_t scratchBytes(const Product& product, int workers) {
    Arena arena;
    const ProductPlan plan(product, workers, arena);
    arena.take<Inputs>(product.inputs * divideUp(product.matrix.columns, Tile::kColumns));
    return arena.bytesNeeded();
  }

  Multiplier(const Product& product, const Worker& worker)
      : product_(product),
        worker_(worker),
        rowBytes_(product.matrix.rowBytes()),
        blocks_(divideUp(product.matrix.columns, kShape.columns)),
        chunks_(divideUp(blocks_, kChunkBlocks)),
        arena_(worker.scratch),
        plan_(product, worker.count, arena_),
        inputs_(arena_.take<Inputs>(product.inputs * chunks_)) {}

  void run() const {
    const int64_t strips = divideUp(product_.matrix.panelCount(), kStripPanels);
    if (worker_.index == 0) plan_.assign(product_, strips, worker_.count);
    prepareShare();
    worker_.waitForAll();
    const bool isNarrowed = *plan_.isNarrowed;
    BandView band;
    for (int turn = 0; turn < worker_.count; ++turn) {
      WorkShare& share = plan_.shares[(worker_.index + turn) % worker_.count];
      while (const auto run = share.take(/*isOwner=*/turn == 0)) {
        for (int64_t task = run->first; task < run->end; ++task) {
          if (band.index != task / strips) open(task / strips, band);
          const Strip strip = stripOf(band, task % strips, strips);
          if (isNarrowed && !isWanted(strip)) continue;
          const bool goesOn = !isNarrowed && (task + 1 < run->end || run->goesOn);
          if (band.count > Tile::kMostUndecoded) {
            multiplyStrip<true>(band, strip, goesOn);
          } else {
            multiplyStrip<false>(band, strip, goesOn);
          }
        }
      }
    }
  }

 private:
  struct BandView {
    int64_t index = -1;
    int64_t count;
    const std::byte* weights;
    const int32_t* outputs;
    const Inputs* inputs[kBandOutputs];  // of the first chunk
  };

  struct Strip {
    int64_t firstPanel;
    int64_t panelsApart;
  };

  // Memory delivers two sequential runs faster than one, so for a few tokens a strip of two panels
  // takes one from each half of the matrix. For more it takes neighbours, whose outputs lie
  // together.
  static Strip stripOf(const BandView& band, int64_t index, int64_t strips) {
    if (kStripPanels > 1 && band.count <= kMostStreamed) return {index, strips};
    return {index * kStripPanels, 1};
  }

  // A short strip repeats the matrix's last panel.
  int64_t panelOf(Strip strip, int at) const {
    return std::min(strip.firstPanel + (at * strip.panelsApart), product_.matrix.panelCount() - 1);
  }

  bool isWanted(Strip strip) const {
    static_assert(kStripPanels <= 2);
    return plan_.isWanted[strip.firstPanel] || plan_.isWanted[panelOf(strip, kStripPanels - 1)];
  }

  int64_t blocksIn(int64_t chunk) const {
    return std::min(kChunkBlocks, blocks_ - (chunk * kChunkBlocks));
  }
  Inputs* inputsOf(int64_t chunk) const { return inputs_ + (chunk * product_.inputs); }

  void prepareShare() const {
    const Range share = worker_.shareOf(product_.inputs * chunks_);
    for (int64_t at = share.first; at < share.end;) {
      const int64_t input = at / chunks_;
      const float* values = product_.input(input);
      for (int64_t chunk = at % chunks_; chunk < chunks_ && at < share.end; ++chunk, ++at)
        prepare(values + (chunk * Tile::kColumns), chunk, inputsOf(chunk)[input]);
    }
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

  void open(int64_t index, BandView& view) const {
    const Band band = plan_.bands[index];
    const Matrix& matrix = product_.matrix;
    const size_t expertBytes =
        product_.isInterleaved ? matrix.interleavedBytes() : matrix.rows * matrix.rowBytes();
    view.index = index;
    view.count = band.count;
    view.weights = product_.weights + (band.expert * expertBytes);
    view.outputs = plan_.order + band.first;
    for (int64_t at = 0; at < band.count; ++at)
      view.inputs[at] = inputs_ + (view.outputs[at] / (product_.outputs / product_.inputs));
  }

  template <bool IsDecoded>
  __attribute__((noinline)) void multiplyStrip(const BandView& band, Strip strip,
                                               bool goesOn) const {
    const size_t panelBytes = kPanelRows * rowBytes_;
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
    // Either each panel continues a run of its own, or the strip is one run. Unless a run's chunks
    // are used in the order that they lie in, the whole next strip is fetched.
    const bool isRunEach = kStripPanels == 1 || (!IsDecoded && strip.panelsApart > 1);
    const int64_t runPanels = isRunEach ? 1 : kStripPanels;
    const size_t distance =
        product_.isInterleaved && isRunEach ? kLookaheadBytes : runPanels * panelBytes;
    const size_t toSecondRun = isRunEach ? strip.panelsApart * panelBytes : 0;
    // Decoding counts as one more pass.
    const size_t bytesEachPart =
        divideUp(runPanels * kChunkBytes, kChunkParts * (passes + (IsDecoded ? 1 : 0)));

    alignas(kCacheLine) Tile tile;
    alignas(kCacheLine) std::byte interleaved[kStripPanels][kChunkBytes];
    alignas(kCacheLine) StripFloats sums[kBandOutputs];
    std::memset(sums, 0, band.count * sizeof(StripFloats));
    for (int64_t index = 0; index < chunks_; ++index) {
      Chunk<Format> chunk{.blocks = kChunkBlocks == 1 ? 1 : blocksIn(index)};
      LLAMARUNNER_UNROLL for (int at = 0; at < kStripPanels; ++at) {
        chunk.panels[at] = interleavedChunk(starts[at], index, interleaved[at]);
      }
      const size_t offset = (index * runPanels * kChunkBytes) + distance;
      Lookahead ahead{reinterpret_cast<uintptr_t>(starts[0]) + offset,
                      goesOn || offset < runPanels * panelBytes ? bytesEachPart : 0, toSecondRun};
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
      if constexpr (Tokens > kMostStreamed) ahead.toSecondRun = 0;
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
  const Worker& worker_;
  size_t rowBytes_;
  int64_t blocks_;
  int64_t chunks_;
  Arena arena_;
  ProductPlan plan_;
  Inputs* inputs_;  // by chunk, then by input
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
