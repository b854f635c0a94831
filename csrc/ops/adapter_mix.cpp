#include "ops/adapter_mix.h"

#include <llama-batch.h>

#include <array>

#include "base/scoped.h"
#include "hooks/hooks.h"
#include "kernels/variant.h"

namespace llamarunner {
namespace {

thread_local AdapterMix* currentMix = nullptr;

float* flatRow(const ggml_tensor& tensor, int64_t row) {
  const int64_t plane = row / tensor.ne[1];
  return rowOf<float>(tensor, row % tensor.ne[1], plane % tensor.ne[2], plane / tensor.ne[2]);
}

}  // namespace

ggml_tensor* hooks::addAdapters(ggml_context* context, const ggml_tensor& weight,
                                ggml_tensor* input, ggml_tensor* product) {
  return currentMix ? currentMix->addNode(context, weight.name, input, product) : product;
}

void hooks::startBatch(const llama_ubatch& batch) {
  if (currentMix) currentMix->startBatch({batch.seq_id, batch.n_tokens}, batch.output);
}

void AdapterMix::add(AdapterParts parts) {
  for (auto& [name, part] : parts) {
    Site& site = sites_.try_emplace(name, Site{this}).first->second;
    site.parts.resize(count_);
    site.parts.emplace_back(std::move(part));
  }
  ++count_;
}

void AdapterMix::setAdapters(size_t slot, const AdapterSet& adapters) {
  bySlot_.resize(std::max(bySlot_.size(), slot + 1));
  bySlot_[slot] = adapters;
}

void AdapterMix::during(const std::function<void()>& work) {
  const Scoped<AdapterMix*> current(currentMix, sites_.empty() ? nullptr : this);
  hasLostTrack_ = false;
  work();
}

ggml_tensor* AdapterMix::addNode(ggml_context* context, const char* weight, ggml_tensor* input,
                                 ggml_tensor* product) {
  const auto site = sites_.find(weight);
  if (site == sites_.end()) return product;
  if (input->type != GGML_TYPE_F32 || input->nb[0] != sizeof(float))
    input = ggml_cast(context, input, GGML_TYPE_F32);
  const auto compute = [](ggml_tensor* node, const ggml_tensor* /*product*/,
                          const ggml_tensor* values, int index, int count, void* data) {
    const Site& own = *static_cast<Site*>(data);
    own.mix->compute(own, *values, *node, {index, count});
  };
  return ggml_map_custom2_inplace(context, product, input, compute, GGML_N_TASKS_MAX,
                                  &site->second);
}

void AdapterMix::extend(std::vector<Run>& runs, int64_t row, const AdapterSet& adapters) {
  if (adapters.empty()) return;
  if (runs.empty() || runs.back().rows.end != row || *runs.back().adapters != adapters ||
      runs.back().rows.size() == LowRankRun::kMostTokens) {
    runs.push_back({{row, row}, &adapters});
  }
  ++runs.back().rows.end;
}

void AdapterMix::startBatch(std::span<const int32_t* const> slots, const int8_t* wantsOutput) {
  tokenRuns_.clear();
  outputRuns_.clear();
  tokens_ = outputs_ = 0;
  shared_ = &bySlot_.at(*slots[0]);
  for (const int32_t* slot : slots) {
    const AdapterSet& adapters = bySlot_.at(*slot);
    if (shared_ && *shared_ != adapters) shared_ = nullptr;
    if (wantsOutput[tokens_] != 0) extend(outputRuns_, outputs_++, adapters);
    extend(tokenRuns_, tokens_++, adapters);
  }
}

void AdapterMix::compute(const Site& site, const ggml_tensor& input, const ggml_tensor& output,
                         const Worker& worker) {
  const int64_t rows = ggml_nrows(&output);
  std::vector<Run> others;
  if (rows != tokens_ && rows != outputs_) {
    if (!shared_) hasLostTrack_ = true;
    for (int64_t row = 0; shared_ && row < rows; ++row) extend(others, row, *shared_);
  }
  const std::vector<Run>& runs = rows == tokens_    ? tokenRuns_
                                 : rows == outputs_ ? outputRuns_
                                                    : others;
  if (runs.empty()) return;
  // Spare workers share a run's outputs. Each goes down by itself, which costs less than waiting.
  const int64_t shares = std::max<int64_t>(1, worker.count / std::ssize(runs));
  const Range tasks = worker.shareOf(std::ssize(runs) * shares);
  for (int64_t task = tasks.first; task < tasks.end; ++task) {
    const Run& run = runs[task / shares];
    const auto count = static_cast<size_t>(run.rows.size());
    std::array<const float*, LowRankRun::kMostTokens> inputs{};
    std::array<float*, LowRankRun::kMostTokens> outputs{};
    for (size_t at = 0; at < count; ++at) {
      inputs.at(at) = flatRow(input, run.rows.first + static_cast<int64_t>(at));
      outputs.at(at) = flatRow(output, run.rows.first + static_cast<int64_t>(at));
    }
    const Worker sharer{static_cast<int>(task % shares), static_cast<int>(shares)};
    for (const auto& [id, scale] : *run.adapters) {
      if (id >= site.parts.size()) break;
      const std::optional<AdapterPart>& part = site.parts[id];
      if (!part) continue;
      thread_local std::vector<float> middle;
      middle.resize(count * GGML_PAD(part->matrices.rank, kPanelRows));
      chosenVariant()->addLowRank({part->matrices, scale * part->factor,
                                   std::span(inputs).first(count), std::span(outputs).first(count),
                                   sharer.shareOf(divideUp(output.ne[0], kPanelRows)),
                                   middle.data()});
    }
  }
}

}  // namespace llamarunner
