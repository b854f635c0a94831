#include "jobs/scoring_jobs.h"

#include "jobs/float_result.h"

namespace llamarunner {

EvaluateJob::EvaluateJob(CallPtr call, const Vocabulary& vocabulary, size_t nCtx,
                         const EvaluateOptions& options)
    : Job(std::move(call), options.lora), output_(options.output) {
  usesCache = options.cachePrompt;
  Sequence& sequence = addSequence(vocabulary.promptTokens(
      options.prompt, options.tokenizationOptions, nCtx, "prompt", usesCache));
  if (options.fromPosition >= sequence.tokens.size()) {
    throw optionError("fromPosition", "must be less than the prompt's " +
                                          std::to_string(sequence.tokens.size()) + " tokens");
  }
  if (output_ != Evaluation::Logits) sequence.firstOutput = options.fromPosition;
  // The next call probably scores another ending of the same text.
  if (options.fromPosition > 0) sequence.branchPoints.insert(options.fromPosition);
  position_ = sequence.firstOutput;

  const auto count = static_cast<uint32_t>(sequence.tokens.size() - position_);
  const auto width = static_cast<uint32_t>(vocabulary.size());
  array_.promptTokens = static_cast<int32_t>(sequence.tokens.size());
  array_.shape = {output_ == Evaluation::Logprobs ? count - 1 : width};
  if (output_ == Evaluation::AllLogits) {
    array_.shape = {count, width};
    requireResultFits(size_t{count} * width, "output");
  }
}

void EvaluateJob::onLogits(size_t /*sequence*/, Logits logits, StepContext& /*step*/) {
  const Tokens& tokens = sequences[0].tokens;
  const bool isLast = ++position_ == tokens.size();
  if (output_ != Evaluation::Logprobs) {
    // Reserve it all now: reallocating later would hold up the streams.
    if (values_.empty()) values_.reserve((tokens.size() - position_ + 1) * logits.size_bytes());
    appendWords(values_, logits);
  } else if (!isLast) {
    const auto logprob = static_cast<float>(logits[tokens[position_]] - logSumExp(logits));
    appendWords(values_, std::span(&logprob, 1));
  }
  if (isLast) finish(toJson(array_), std::move(values_));
}

TraceJob::TraceJob(CallPtr call, const Vocabulary& vocabulary, const GrammarCompiler& grammars,
                   size_t nCtx, const TraceOptions& options)
    : Job(std::move(call), options.lora),
      samplers_(vocabulary, options.samplers, nCtx,
                addSequence(vocabulary.promptTokens(options.prompt, options.tokenizationOptions,
                                                    nCtx, "prompt"))
                    .tokens),
      grammar_(grammars.requestedBy(options)),
      followed_(options.follow) {
  vocabulary.check(followed_, "follow");
}

void TraceJob::onLogits(size_t /*sequence*/, Logits logits, StepContext& /*step*/) {
  finish(toJson(samplers_.trace(logits, grammar_ ? &*grammar_ : nullptr, followed_)));
}

}  // namespace llamarunner
