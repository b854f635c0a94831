// One worker's part in attention. See attention.h.
//
// Segments are merged in order, whoever computed them, so results do not depend on the workers.
#pragma once

#include "kernels/few_rows.h"
#include "kernels/many_rows.h"

namespace llamarunner::LLAMARUNNER_VARIANT {

class Attender {
 public:
  Attender(const Attention& attention, const Worker& worker)
      : in_(attention),
        worker_(worker),
        arena_(worker.scratch),
        split_(takeSplitPartials(attention, arena_)),
        scratch_(attention, worker.count, arena_) {
    for (int before = 0; before < worker.index; ++before)
      scratch_ = AttentionScratch(in_, worker.count, arena_);
    for (int64_t head = 0; head < in_.queries.ne[2]; ++head)
      scratch_.slopes[head] = in_.slopeOf(head);
  }

  void run() {
    SplitRun splitRuns[kMostSplitTokens];
    int64_t turn = 0;
    for (int64_t token = 0; token < in_.tokens; token = run_.tokens.end, ++turn) {
      run_ = in_.runAt(token, worker_.count);
      if (in_.isSplit()) {
        splitRuns[turn] = attendSplit(turn);
      } else {
        attendWhole(worker_.shareOf(in_.kvHeads, turn));
      }
    }
    if (!in_.isSplit()) return;
    worker_.waitForAll();
    for (int64_t at = 0; at < turn; ++at) finishSplit(splitRuns[at], at);
  }

 private:
  struct SplitRun {
    Range tokens;
    int64_t segments;
    Partials partials;  // by segment
  };

  static Range tilesOf(int64_t segment) {
    return {segment * kSegmentTiles, (segment + 1) * kSegmentTiles};
  }
  int64_t rowsOf(Range tokens) const { return tokens.size() * in_.group; }

  // Finds the run's parts, and the segments that they see. There is at least one, so that a run
  // that sees nothing still gets its zeros.
  Range openRun() {
    parts_ = scratch_.findParts(in_, run_);
    seenTiles_ = parts_[0].seenTiles;
    for (const Part& part : parts_) {
      seenTiles_ = {std::min(seenTiles_.first, part.seenTiles.first),
                    std::max(seenTiles_.end, part.seenTiles.end)};
    }
    const int64_t first = seenTiles_.first / kSegmentTiles;
    return {first, std::max(first + 1, divideUp(seenTiles_.end, kSegmentTiles))};
  }

  // All rows read the segment's shared tiles together. Then each part goes on with its own.
  void attend(int64_t segment, Range heads, bool hasQueries, Partials out) const {
    const Range tiles = tilesOf(segment);
    const int64_t rows = rowsOf(run_.tokens);
    const auto start = [&](Segment piece, Partials first) {
      if (piece.rows <= FewRows::kMostRows) return FewRows(piece, first, rows).start(heads);
      for (int64_t at = 0; at < heads.size(); ++at)
        ManyRows(piece).attend(heads.first + at, hasQueries, first.from(at * rows));
    };
    const Range shared = overlapOf(tiles, {seenTiles_.first, run_.sharedEnd});
    if (shared.size() > 0) start({in_, scratch_, parts_, shared}, out);
    for (const Part& part : parts_) {
      const Range own =
          overlapOf({std::max(tiles.first, run_.sharedEnd), tiles.end}, part.seenTiles);
      const Partials first = out.from(rowsOf({run_.tokens.first, part.tokens.first}));
      if (shared.size() <= 0) {
        start({in_, scratch_, {&part, 1}, own}, first);
      } else if (own.size() > 0) {
        Segment piece(in_, scratch_, {&part, 1}, own);
        FewRows(piece, first, rows).goOn(heads);
      }
    }
  }

  void attendWhole(Range share) {
    if (share.size() == 0) return;
    const Range segments = openRun();
    const int64_t rows = rowsOf(run_.tokens);
    const bool isOneLargePart = parts_.size() == 1 && rows > FewRows::kMostRows;
    const int64_t together = isOneLargePart ? 1 : share.size();
    for (int64_t first = share.first; first < share.end; first += together) {
      const Range heads{first, first + together};
      attend(segments.first, heads, false, scratch_.merged);
      for (int64_t segment = segments.first + 1; segment < segments.end; ++segment) {
        attend(segment, heads, isOneLargePart, scratch_.latest);
        for (int64_t at = 0; at < together * rows; ++at)
          merge(scratch_.merged[at], scratch_.latest[at]);
      }
      for (int64_t at = 0; at < together * rows; ++at)
        finish(run_.tokens, first + (at / rows), at % rows, scratch_.merged[at]);
    }
  }

  int64_t workIn(Range tiles) const {
    int64_t work = 0;
    for (const Part& part : parts_)
      work += std::max<int64_t>(0, overlapOf(tiles, part.seenTiles).size());
    return work;
  }

  // Each worker takes an even share of the work, in the order of the segments, because the KV heads
  // of a cell lie together in memory.
  SplitRun attendSplit(int64_t turn) {
    const Range segments = openRun();
    const SplitRun split{run_.tokens, segments.size(), split_};
    const int64_t rows = rowsOf(run_.tokens);
    const auto weightOf = [&](int64_t segment) { return 1 + workIn(tilesOf(segment)); };
    int64_t total = 0;
    for (int64_t segment = segments.first; segment < segments.end; ++segment)
      total += weightOf(segment) * in_.kvHeads;
    const Range share = worker_.shareOf(total, turn);
    for (int64_t segment = segments.first, before = 0; segment < segments.end; ++segment) {
      const int64_t weight = weightOf(segment);
      const auto headAt = [&](int64_t work) {
        return std::clamp<int64_t>((work - before + (weight / 2)) / weight, 0, in_.kvHeads);
      };
      const Range heads{headAt(share.first), headAt(share.end)};
      if (heads.size() > 0) attend(segment, heads, false, split_.from(heads.first * rows));
      split_ = split_.from(in_.kvHeads * rows);
      before += weight * in_.kvHeads;
    }
    return split;
  }

  void finishSplit(const SplitRun& split, int64_t turn) const {
    const int64_t rows = rowsOf(split.tokens);
    const Range share = worker_.shareOf(in_.kvHeads * rows, turn);
    for (int64_t at = share.first; at < share.end; ++at) {
      for (int64_t segment = 1; segment < split.segments; ++segment)
        merge(split.partials[at], split.partials[(segment * in_.kvHeads * rows) + at]);
      finish(split.tokens, at / rows, at % rows, split.partials[at]);
    }
  }

  void merge(Partial into, Partial next) const {
    const float largest = std::max(into.largest(), next.largest());
    const Floats old = exponential(splat(into.largest() - largest));
    const Floats fresh = exponential(splat(next.largest() - largest));
    into.largest() = largest;
    for (int at = 0; at < 4; ++at)
      into.totals()[at] = fma(splat(next.totals()[at]), fresh, into.totals()[at] * old)[0];
    for (int64_t at = 0; at < in_.valueSize; at += kLanes) {
      store(fma(load<Floats>(next.sums() + at), fresh, load<Floats>(into.sums() + at) * old),
            into.sums() + at);
    }
  }

  void finish(Range tokens, int64_t kvHead, int64_t row, Partial partial) const {
    const int64_t head = (kvHead * in_.group) + (row % in_.group);
    const float* totals = partial.totals();
    float total = (totals[0] + totals[1]) + (totals[2] + totals[3]);
    // A sink is one more score, which has no value.
    if (in_.sinks) total += std::exp(rowOf<float>(*in_.sinks, 0)[head] - partial.largest());
    const float scale = total == 0 ? 0 : 1 / total;
    const int64_t token = tokens.first + (row / in_.group);
    scaleInto(rowOf<float>(in_.out, head, token % in_.sliceTokens, token / in_.sliceTokens),
              partial.sums(), in_.values.ne[0], scale);
  }

  const Attention& in_;
  const Worker& worker_;
  Arena arena_;
  Partials split_;  // free space for the next split run's partials
  AttentionScratch scratch_;
  // Of the current run.
  Run run_{};
  std::span<const Part> parts_;
  Range seenTiles_{};
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
