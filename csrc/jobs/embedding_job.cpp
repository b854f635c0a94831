#include "jobs/embedding_job.h"

#include <cmath>

#include "jobs/embedding_inputs.h"
#include "jobs/float_result.h"

namespace llamarunner {
namespace {

constexpr size_t kBatchTokens = EmbeddingContexts::kBatchTokens;

const float* required(const float* values) {
  if (!values) throw modelError("this model gives no embeddings");
  return values;
}

double finite(double value) {
  if (!std::isfinite(value)) throw modelError("the model computed NaN; its weights are damaged");
  return value;
}

}  // namespace

EmbeddingJob::EmbeddingJob(CallPtr call, const Model& model, size_t nCtx,
                           EmbeddingContexts& contexts, const EmbedOptions& options)
    : Job(std::move(call), {}),
      inputs_(embeddingInputs(model, nCtx, options)),
      unpooled_(unpooledTokens(model, options)),
      canSlice_(model.canGenerate()),
      tokenWidth_(llama_model_n_embd_out(model.get())),
      normalize_(options.normalize.value_or(model.published().normalizes)) {
  if (options.pooling != Pooling::None) pooler_.emplace(model, options.pooling);
  width_ = pooler_ ? pooler_->width() : tokenWidth_;
  for (const Tokens& input : inputs_) rows_ += pooler_ ? 1 : input.size();
  requireResultFits(rows_ * width_, "inputs");
  reserveContexts(contexts);
}

EmbeddingJob::EmbeddingJob(CallPtr call, const Model& model, size_t nCtx,
                           EmbeddingContexts& contexts, const RerankOptions& options)
    : Job(std::move(call), {}),
      inputs_(rerankInputs(model, nCtx, options)),
      canSlice_(false),
      scoreActivation_(model.published().scoreActivation),
      topN_(options.topN) {
  reserveContexts(contexts);
}

void EmbeddingJob::reserveContexts(EmbeddingContexts& contexts) {
  if (inputs_.empty()) return;
  const auto [shortest, longest] = std::ranges::minmax_element(inputs_, {}, &Tokens::size);
  if (shortest->size() <= kBatchTokens) shortContext_ = contexts.contextFor(shortest->size());
  if (longest->size() > kBatchTokens) longContext_ = contexts.contextFor(longest->size());
  resource = contextFor(0);
}

Context* EmbeddingJob::contextFor(size_t input) const {
  return (inputs_[input].size() <= kBatchTokens ? shortContext_ : longContext_).get();
}

// Returns how many tokens it took of each input, from `next_` on.
std::vector<size_t> EmbeddingJob::fillBatch(Context& context, size_t allowance) const {
  if (position_ == 0) context.clear();
  context.clearBatch();
  const size_t left = inputs_[next_].size() - position_;
  std::vector<size_t> counts{canSlice_ ? std::min(left, allowance) : left};
  if (position_ == 0 && counts[0] == left) {
    for (size_t input = next_ + 1, total = left; input < inputs_.size(); ++input) {
      total += inputs_[input].size();
      if (total > allowance || counts.size() == llama_n_seq_max(context.get())) break;
      counts.push_back(inputs_[input].size());
    }
  }
  for (size_t slot = 0; slot < counts.size(); ++slot) {
    for (size_t at = position_; at < position_ + counts[slot]; ++at) {
      context.add(slot, inputs_[next_ + slot][at], at, true);
    }
  }
  return counts;
}

size_t EmbeddingJob::takeTurn(const Turn& turn) {
  size_t rows = 0;
  if (next_ < inputs_.size()) {
    const Clock::time_point started = Clock::now();
    Context& context = *contextFor(next_);
    const size_t allowance = turn.budgetMs ? pacer_.allowance(*turn.budgetMs) : kBatchTokens;
    const std::vector<size_t> counts = fillBatch(context, std::min(allowance, kBatchTokens));
    const Context::Outcome outcome = context.process(turn.interrupt);
    if (outcome == Context::Outcome::Interrupted) throw closedError();
    if (outcome == Context::Outcome::NoRoom)
      throw engineError("an input found no room in its cache");

    for (size_t slot = 0; slot < counts.size(); rows += counts[slot++]) {
      if (!scoreActivation_) {
        collectRows(context, rows, counts[slot]);
      } else {
        const float* score = llama_get_embeddings_seq(context.get(), static_cast<int32_t>(slot));
        rankings_.push_back({static_cast<int32_t>(next_++), finite(*required(score))});
      }
    }
    if (turn.budgetMs) pacer_.record(rows, milliseconds(Clock::now() - started));
  }
  isMidway = position_ > 0;
  if (next_ == inputs_.size()) {
    answer();
  } else {
    resource = contextFor(next_);
  }
  return rows;
}

// Takes in the vectors of the current input's next `count` tokens.
void EmbeddingJob::collectRows(const Context& context, size_t firstRow, size_t count) {
  const size_t length = inputs_[next_].size();
  for (size_t row = firstRow; row < firstRow + count; ++row, ++position_) {
    const std::span values(
        required(llama_get_embeddings_ith(context.get(), static_cast<int32_t>(row))), tokenWidth_);
    if (!pooler_) {
      addVector({values.begin(), values.end()});
    } else if (position_ >= std::min(unpooled_[next_], length - 1)) {
      pooler_->add(values, position_);
    }
  }
  if (position_ < length) return;
  if (pooler_) addVector(pooler_->finish());
  position_ = 0;
  ++next_;
}

void EmbeddingJob::addVector(std::vector<double> values) {
  if (normalize_) scaleToUnitLength(values);
  std::vector<float> scaled(values.size());
  std::ranges::transform(values, scaled.begin(),
                         [](double value) { return static_cast<float>(finite(value)); });
  // Reserve it all now: reallocating later would hold up the streams.
  vectors_.reserve(rows_ * width_ * sizeof(float));
  appendWords(vectors_, std::span(scaled));
}

void EmbeddingJob::answer() {
  int32_t tokens = 0;
  for (const Tokens& input : inputs_) tokens += static_cast<int32_t>(input.size());
  if (!scoreActivation_) {
    const Array array{{static_cast<uint32_t>(rows_), static_cast<uint32_t>(width_)}, tokens};
    return finish(toJson(array), std::move(vectors_));
  }
  std::ranges::stable_sort(rankings_, std::greater(), &Ranking::score);
  rankings_.resize(std::min<size_t>(rankings_.size(), topN_.value_or(UINT32_MAX)));
  for (Ranking& ranking : rankings_) ranking.score = scoreActivation_(ranking.score);
  finish(toJson(Rankings{std::move(rankings_), tokens}));
}

}  // namespace llamarunner
