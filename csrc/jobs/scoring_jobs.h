// Jobs that read a prompt and report on the logits, without generating.
#pragma once

#include "grammar/grammar_compiler.h"
#include "jobs/job.h"
#include "sampling/sampler_stack.h"

namespace llamarunner {

class EvaluateJob final : public Job {
 public:
  EvaluateJob(CallPtr call, const Vocabulary& vocabulary, size_t nCtx,
              const EvaluateOptions& options);
  void onLogits(size_t sequence, Logits logits, StepContext& step) override;

 private:
  Evaluation output_;
  Array array_;
  Bytes values_;
  size_t position_;
};

class TraceJob final : public Job {
 public:
  TraceJob(CallPtr call, const Vocabulary& vocabulary, const GrammarCompiler& grammars, size_t nCtx,
           const TraceOptions& options);
  void onLogits(size_t sequence, Logits logits, StepContext& step) override;

 private:
  SamplerStack samplers_;
  std::optional<Grammar> grammar_;
  Tokens followed_;
};

}  // namespace llamarunner
