#include "kernels/attention.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace llamarunner {
namespace {

constexpr std::array kCacheTypes{GGML_TYPE_F32,  GGML_TYPE_F16,  GGML_TYPE_Q8_0, GGML_TYPE_Q5_1,
                                 GGML_TYPE_Q5_0, GGML_TYPE_Q4_1, GGML_TYPE_Q4_0};
// A sequence with more rows than this gains nothing by joining another's run.
constexpr int64_t kMostPartRows = 12;
constexpr int64_t kFewestSharedTiles = 2;

bool isReadable(const ggml_tensor& cache) {
  return std::ranges::count(kCacheTypes, cache.type) > 0 &&
         cache.nb[0] == ggml_type_size(cache.type);
}

Partials takePartials(const Attention& attention, int64_t count, Arena& arena) {
  const int64_t stride = Partial::kHeader + attention.valueSize;
  return {arena.take<float>(count * stride), stride};
}

// A worker may take all of its KV heads together.
int64_t mostRowsAtOnce(const Attention& attention, int workers) {
  const int64_t rows = std::min(kMostRunRows, attention.tokens * attention.group);
  return std::max(kMostRunRows, rows * divideUp(attention.kvHeads, workers));
}

// Of one sequence, whose first and last may both be partly filled.
int64_t mostTiles(const Attention& attention) { return (attention.width / kTileCells) + 2; }

// Adds the sequences that follow to the run, for as long as they share much of its prefix.
void joinSharers(const Attention& attention, int workers, Run& run) {
  // Unless segments are shared out, it takes this many runs to give each worker the same load.
  const int64_t runs = attention.isSplit() ? 1 : workers / std::gcd(workers, attention.kvHeads);
  const int64_t most = std::min(kMostRunRows / attention.group, divideUp(attention.tokens, runs));
  const Stretch* first = run.stretches.data();
  const auto isSmall = [&](Range tokens) {
    return tokens.size() * attention.group <= kMostPartRows;
  };
  if (!isSmall(run.tokens) || run.tokens.end != first->tokens.end || attention.keys.ne[3] > 1)
    return;
  int64_t shared = 0;
  for (const Stretch* next = first + 1; run.tokens.end < attention.tokens; ++next) {
    if (next - first == kMostRunParts || !isSmall(next->tokens) ||
        next->tokens.end - run.tokens.first > most ||
        next->sharedTiles < std::max(kFewestSharedTiles, shared / 2)) {
      return;
    }
    shared = shared == 0 ? next->sharedTiles : std::min(shared, next->sharedTiles);
    run = {{run.tokens.first, next->tokens.end}, {first, next + 1}, first->tiles.first + shared};
  }
}

}  // namespace

bool Attention::isSupported() const {
  return queries.type == GGML_TYPE_F32 && isReadable(keys) && isReadable(values) &&
         (!mask || mask->ne[2] == 1) && keys.ne[2] == values.ne[2] && keys.ne[3] == values.ne[3];
}

int64_t Attention::copiesFor(int64_t queryHeads) {
  int64_t copies = std::max<int64_t>(1, divideUp(queryHeads, kMostRunRows));
  while (queryHeads % copies != 0) ++copies;
  return copies;
}

float Attention::scale() const { return std::bit_cast<float>(out.op_params[0]); }
float Attention::softCap() const { return std::bit_cast<float>(out.op_params[2]); }

float Attention::slopeOf(int64_t head) const {
  const auto mostBias = std::bit_cast<float>(out.op_params[1]);
  if (mostBias <= 0) return 1;
  // The heads beyond a power of two take the slopes between those of the others.
  const auto whole = static_cast<int64_t>(std::bit_floor<uint64_t>(queries.ne[2]));
  const int64_t halfSteps = head < whole ? 2 * (head + 1) : (2 * (head - whole)) + 1;
  return std::exp2(-mostBias * static_cast<float>(halfSteps) / static_cast<float>(2 * whole));
}

size_t Attention::scratchBytes(int workers) const {
  Arena arena;
  takeSplitPartials(*this, arena);
  for (int worker = 0; worker < workers; ++worker)
    const AttentionScratch scratch(*this, workers, arena);
  return arena.bytesNeeded();
}

Run Attention::runAt(int64_t firstToken, int workers) const {
  const Stretch* stretch = &order->stretchOf(firstToken);
  // Short enough that every worker has a run's KV head to itself.
  const int64_t runs = isSplit() ? 1 : divideUp(workers, kvHeads);
  const int64_t most = std::min(kMostRunRows / group, divideUp(tokens, runs));
  Run run{{firstToken, std::min(firstToken + most, stretch->tokens.end)}, {stretch, 1}, 0};
  joinSharers(*this, workers, run);
  return run;
}

AttentionScratch::AttentionScratch(const Attention& attention, int workers, Arena& arena)
    : parts(arena.take<Part>(kMostRunParts)),
      biasedTiles(arena.take<bool>(kMostRunParts * mostTiles(attention))),
      seenColumns(arena.take<uint16_t>(1 + attention.width)),
      biasedColumns(arena.take<uint16_t>(1 + attention.width)),
      slopes(arena.take<float>(attention.queries.ne[2])),
      widened(arena.take<float>(kTileCells *
                                (std::max(attention.keySize, attention.valueSize) + kPadding))),
      queries(arena.take<float>(mostRowsAtOnce(attention, workers) * attention.keySize)),
      scores(arena.take<float>(kMostRunRows * kTileCells)),
      bias(arena.take<float>(kMostRunRows * kTileCells)),
      sums(arena.take<float>(kMostRunRows * attention.valueSize)),
      merged(takePartials(attention, mostRowsAtOnce(attention, workers), arena)),
      latest(takePartials(attention, mostRowsAtOnce(attention, workers), arena)) {}

std::span<const Part> AttentionScratch::findParts(const Attention& attention,
                                                  const Run& run) const {
  const int64_t width = attention.width;
  uint16_t* const isSeen = seenColumns + 1;
  uint16_t* const isBiased = biasedColumns + 1;
  isSeen[-1] = 0;  // a tile's padding
  isBiased[-1] = kMasked;
  for (int64_t index = 0; index < std::ssize(run.stretches); ++index) {
    const Stretch& stretch = run.stretches[index];
    Part& part = parts[index] = {&stretch, overlapOf(run.tokens, stretch.tokens), stretch.tiles,
                                 biasedTiles + (index * mostTiles(attention))};
    std::fill_n(isSeen, width, attention.mask ? 0 : 1);
    std::fill_n(isBiased, width, 0);
    for (int64_t token = part.tokens.first; attention.mask && token < part.tokens.end; ++token) {
      const uint16_t* mask = attention.maskRow(token);
      for (int64_t column = 0; column < width; ++column) isSeen[column] |= mask[column] ^ kMasked;
      for (int64_t column = 0; column < width; ++column) isBiased[column] |= mask[column];
    }
    const auto isAny = [&](const uint16_t* flags, int64_t tile) {
      uint16_t any = 0;
      for (const int32_t column : std::span(stretch.columnsOf(tile), kTileCells))
        any |= flags[column];
      return any != 0;
    };
    for (int64_t at = 0; at < stretch.tiles.size(); ++at)
      part.biased[at] = isAny(isBiased, stretch.tiles.first + at);
    Range& seen = part.seenTiles;
    while (seen.size() > 0 && !isAny(isSeen, seen.end - 1)) --seen.end;
    while (seen.size() > 0 && !isAny(isSeen, seen.first)) ++seen.first;
  }
  return {parts, run.stretches.size()};
}

Partials takeSplitPartials(const Attention& attention, Arena& arena) {
  const int64_t segments = attention.isSplit() ? (attention.width / kSegmentCells) + 2 : 0;
  return takePartials(attention, attention.tokens * attention.queries.ne[2] * segments, arena);
}

}  // namespace llamarunner
