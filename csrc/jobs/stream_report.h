// What a stream tells its caller beside the text: progress, log-probabilities, usage and timings.
#pragma once

#include <deque>

#include "model/vocabulary.h"
#include "schedule/request.h"

namespace llamarunner {

// A stream's counts and times so far.
struct StreamTotals {
  Usage usage;
  std::optional<Clock::time_point> started;
  std::optional<Clock::time_point> promptRead;
};

class StreamReport {
 public:
  StreamReport(const ChatOptions& options, StreamTotals earlier) : totals(earlier) {
    if (std::ranges::none_of(options.samplers, &SamplerConfig::noPerf)) timings.samplingMs = 0;
  }

  // A progress chunk for the prompt, without text: one every `step` tokens, and one at the end.
  std::optional<ChatResponse> promptChunk(const Tokens& prompt, const Sequence& sequence,
                                          size_t step, bool isComplete) {
    if (totals.promptRead) return std::nullopt;
    const size_t cached = sequence.reused.value_or(0);
    // Guidance may leave this sequence complete while the other is still being read.
    const size_t reached =
        isComplete ? prompt.size() : std::min(sequence.computed, prompt.size() - 1);
    if (!isComplete && reached < std::max(reported_, cached) + step) return std::nullopt;

    ChatResponse chunk;
    chunk.phase = ChatPhase::Prompt;
    chunk.isPhaseCompleted = isComplete;
    chunk.progress = {static_cast<int32_t>(prompt.size()), static_cast<int32_t>(cached)};
    chunk.tokens.assign(prompt.data() + std::exchange(reported_, reached), prompt.data() + reached);
    std::ranges::replace_if(chunk.tokens, isMedia, -1);
    if (isComplete) {
      totals.promptRead = Clock::now();
      totals.usage.promptTokens = static_cast<int32_t>(prompt.size());
      totals.usage.cachedTokens = static_cast<int32_t>(cached);
    }
    return chunk;
  }

  // Counts a generated chunk's tokens, and gives it their log-probabilities if they are wanted.
  void account(ChatResponse& chunk, bool hasLogprobs) {
    totals.usage.generatedTokens += static_cast<int32_t>(chunk.tokens.size());
    sent += chunk.tokens.size();
    if (!hasLogprobs) return;
    const auto end = unsentLogprobs.begin() + std::ssize(chunk.tokens);
    chunk.logprobs.emplace(std::move_iterator(unsentLogprobs.begin()), std::move_iterator(end));
    unsentLogprobs.erase(unsentLogprobs.begin(), end);
  }

  Timings finalTimings(Clock::time_point created) {
    const Clock::time_point now = Clock::now();
    const Clock::time_point promptRead = totals.promptRead.value_or(now);
    const Clock::time_point started = totals.started.value_or(promptRead);
    timings.queueMs = milliseconds(started - created);
    timings.promptMs = milliseconds(promptRead - started);
    timings.generationMs = milliseconds(now - promptRead);
    return timings;
  }

  StreamTotals totals;
  Timings timings;
  std::deque<TokenLogprobs> unsentLogprobs;
  size_t sent = 0;  // generated tokens

 private:
  size_t reported_ = 0;  // tokens of the prompt
};

}  // namespace llamarunner
