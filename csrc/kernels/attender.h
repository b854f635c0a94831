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
        scratch_(attention, arena_) {
    for (int before = 0; before < worker.index; ++before) scratch_ = AttentionScratch(in_, arena_);
  }

  void run() {
    SplitRun splitRuns[kMostSplitTokens];
    int64_t turn = 0;
    for (int64_t slice = 0; slice < in_.slices; ++slice) {
      for (int64_t token = 0; token < in_.tokens; ++turn) {
        const Run run = in_.runAt(slice, token, worker_.count);
        token += run.tokens;
        if (in_.isSplit()) {
          splitRuns[turn] = attendSplit(run, turn);
        } else {
          attendWhole(run, worker_.shareOf(in_.kvHeads, turn));
        }
      }
    }
    if (!in_.isSplit()) return;
    worker_.waitForAll();
    for (int64_t at = 0; at < turn; ++at) finishSplit(splitRuns[at], at);
  }

 private:
  struct SplitRun {
    Run run;
    int64_t segments;
    Partials partials;  // by segment
  };

  int64_t rowsOf(const Run& run) const { return run.tokens * in_.group; }

  // At least one, so that a run that sees nothing still gets its zeros.
  int64_t findSegments(const Run& run) {
    scratch_.seen.find(in_, run);
    return std::max<int64_t>(1, divideUp(scratch_.seen.count, kSegmentCells));
  }

  void attend(const Run& run, int64_t index, Range heads, bool hasQueries, Partials out) const {
    Segment segment(in_, scratch_, run, index);
    if (segment.rows <= FewRows::kMostRows) return FewRows(segment).attend(heads, out);
    for (int64_t at = 0; at < heads.size(); ++at)
      ManyRows(segment).attend(heads.first + at, hasQueries, out.from(at * segment.rows));
  }

  void attendWhole(const Run& run, Range share) {
    if (share.size() == 0) return;
    const int64_t segments = findSegments(run);
    const int64_t rows = rowsOf(run);
    const int64_t together = rows <= FewRows::kMostRows ? share.size() : 1;
    for (int64_t first = share.first; first < share.end; first += together) {
      const Range heads{first, first + together};
      attend(run, 0, heads, false, scratch_.merged);
      for (int64_t segment = 1; segment < segments; ++segment) {
        attend(run, segment, heads, true, scratch_.latest);
        for (int64_t at = 0; at < together * rows; ++at)
          merge(scratch_.merged[at], scratch_.latest[at]);
      }
      for (int64_t at = 0; at < together * rows; ++at)
        finish(run, first + (at / rows), at % rows, scratch_.merged[at]);
    }
  }

  SplitRun attendSplit(const Run& run, int64_t turn) {
    const SplitRun split{run, findSegments(run), split_};
    const int64_t items = split.segments * in_.kvHeads;
    const Range share = worker_.shareOf(items, turn);
    for (int64_t item = share.first; item < share.end;) {
      const int64_t first = item % in_.kvHeads;
      const Range heads{first, std::min(in_.kvHeads, first + share.end - item)};
      attend(run, item / in_.kvHeads, heads, false, split_.from(item * rowsOf(run)));
      item += heads.size();
    }
    split_ = split_.from(items * rowsOf(run));
    return split;
  }

  void finishSplit(const SplitRun& split, int64_t turn) const {
    const int64_t rows = rowsOf(split.run);
    const Range share = worker_.shareOf(in_.kvHeads * rows, turn);
    for (int64_t at = share.first; at < share.end; ++at) {
      for (int64_t segment = 1; segment < split.segments; ++segment)
        merge(split.partials[at], split.partials[(segment * in_.kvHeads * rows) + at]);
      finish(split.run, at / rows, at % rows, split.partials[at]);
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

  void finish(const Run& run, int64_t kvHead, int64_t row, Partial partial) const {
    const int64_t head = (kvHead * in_.group) + (row % in_.group);
    const float* totals = partial.totals();
    float total = (totals[0] + totals[1]) + (totals[2] + totals[3]);
    // A sink is one more score, which has no value.
    if (in_.sinks) total += std::exp(rowOf<float>(*in_.sinks, 0)[head] - partial.largest());
    const float scale = total == 0 ? 0 : 1 / total;
    auto* out = rowOf<float>(in_.out, head, run.firstToken + (row / in_.group), run.slice);
    for (int64_t at = 0; at < in_.valueSize; at += kLanes)
      store(load<Floats>(partial.sums() + at) * scale, out + at);
  }

  const Attention& in_;
  const Worker& worker_;
  Arena arena_;
  Partials split_;  // free space for the next split run's partials
  AttentionScratch scratch_;
};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
