#include "schedule/batch.h"

namespace llamarunner {
namespace {

struct Share {
  BatchEntry entry;
  size_t tokens = 0;
};

Slice sliceOf(const BatchEntry& entry, size_t count) {
  const Sequence& sequence = entry.sequence();
  const size_t known = std::min(count, sequence.remaining());
  Tokens tokens(sequence.tokens.data() + sequence.computed,
                sequence.tokens.data() + sequence.computed + known);
  tokens.insert(tokens.end(), sequence.draft.data(), sequence.draft.data() + (count - known));
  return {entry.request,
          entry.index,
          sequence.slot.value(),
          sequence.computed,
          std::move(tokens),
          sequence.firstOutput,
          sequence.status == Status::Prefill};
}

// How many tokens a prompt can take in one step: up to its next branch point, save point or media.
size_t wantedBy(const Sequence& sequence) {
  const Token* next = sequence.tokens.data() + sequence.computed;
  size_t end = sequence.tokens.size();
  for (const auto* points : {&sequence.branchPoints, &sequence.savePoints}) {
    const auto point = points->upper_bound(sequence.computed);
    if (point != points->end()) end = std::min(end, *point);
  }
  return static_cast<size_t>(std::find_if(next, sequence.tokens.data() + end, isMedia) - next);
}

}  // namespace

std::vector<Slice> textBatch(std::span<const BatchEntry> decode,
                             std::span<const BatchEntry> prefill, size_t limit,
                             size_t prefillLimit) {
  std::vector<Share> shares;
  for (const auto entries : {decode, prefill}) {
    for (const BatchEntry& entry : entries) shares.push_back({entry});
  }
  size_t left = limit;
  size_t spareOutputs = outputLimit(0);
  const auto give = [&](Share& share, size_t wanted) {
    const Sequence& sequence = share.entry.sequence();
    const size_t throughFirstOutput = sequence.firstOutput + 1 - sequence.computed;
    const size_t free = throughFirstOutput - std::min(throughFirstOutput, share.tokens);
    const size_t given = std::min({wanted, left, free + spareOutputs});
    spareOutputs -= given - std::min(given, free);
    share.tokens += given;
    left -= given;
  };
  const auto streams = std::span(shares).first(decode.size());
  for (Share& each : streams) give(each, 1);
  for (Share& each : streams) {
    const Sequence& sequence = each.entry.sequence();
    give(each, sequence.remaining() + sequence.draft.size() - each.tokens);
  }

  left = std::min(left, prefillLimit);
  const auto prompts = std::span(shares).subspan(decode.size());
  // Short prompts may pass a long one, but never with more than half of the step.
  const size_t reserved = (left + 1) / 2;
  for (Share& each : prompts) {
    const size_t wanted = wantedBy(each.entry.sequence());
    if (wanted + reserved <= left) give(each, wanted);
  }
  for (Share& each : prompts) give(each, wantedBy(each.entry.sequence()) - each.tokens);

  std::vector<Slice> slices;
  for (const auto& [entry, tokens] : shares) {
    if (tokens > 0) slices.push_back(sliceOf(entry, tokens));
  }
  return slices;
}

Slice mediaSlice(const BatchEntry& entry, size_t limit) {
  const Sequence& sequence = entry.sequence();
  const size_t left = chunkEnd(sequence.tokens, sequence.computed) - sequence.computed;
  const bool isIndivisible = hasFlag(sequence.tokens[sequence.computed], kIndivisible);
  return sliceOf(entry, isIndivisible ? left : std::min(left, limit));
}

}  // namespace llamarunner
