#pragma once

#include "jobs/embedding_pooler.h"
#include "jobs/job.h"
#include "model/embedding_contexts.h"
#include "schedule/step_budget.h"

namespace llamarunner {

// embed and rerank. Each turn computes one batch: several whole inputs, or a slice of one.
class EmbeddingJob final : public Job {
 public:
  EmbeddingJob(CallPtr call, const Model& model, size_t nCtx, EmbeddingContexts& contexts,
               const EmbedOptions& options);
  EmbeddingJob(CallPtr call, const Model& model, size_t nCtx, EmbeddingContexts& contexts,
               const RerankOptions& options);

  size_t takeTurn(const Turn& turn) override;

 private:
  void reserveContexts(EmbeddingContexts& contexts);
  Context* contextFor(size_t input) const;
  std::vector<size_t> fillBatch(Context& context, size_t allowance) const;
  void collectRows(const Context& context, size_t firstRow, size_t count);
  void addVector(std::vector<double> values);
  void answer();

  const std::vector<Tokens> inputs_;
  const std::vector<size_t> unpooled_;
  const bool canSlice_;
  const Activation scoreActivation_ = nullptr;  // set when reranking
  std::optional<Pooler> pooler_;                // none when each token gives a row
  const size_t tokenWidth_ = 0;
  bool normalize_ = false;
  std::optional<uint32_t> topN_;
  std::shared_ptr<Context> shortContext_;
  std::shared_ptr<Context> longContext_;
  TokenPacer pacer_;

  size_t next_ = 0;      // the input that is being read
  size_t position_ = 0;  // how much of it has been
  Bytes vectors_;
  size_t rows_ = 0;  // that `vectors_` will have
  size_t width_ = 0;
  std::vector<Ranking> rankings_;
};

}  // namespace llamarunner
