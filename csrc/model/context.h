#pragma once

#include <functional>

#include "model/context_settings.h"
#include "ops/fused_steps.h"
#include "ops/output_head.h"
#include "schedule/sequence_memory.h"

namespace llamarunner {

// A llama context with its batch. One thread uses it.
class Context final : public SequenceMemory {
 public:
  enum class Outcome : uint8_t { Done, NoRoom, Interrupted };

  Context(const Model& model, const ContextSettings& settings);

  llama_context* get() const { return context_.get(); }
  size_t cacheBytes() const;
  // The RAM that the cache and a full step take.
  size_t hostBytes() const;

  void clearBatch() { llama_batch_ext_clear(batch_.get()); }
  // Returns the row, by which its logits are asked for.
  int32_t add(size_t slot, Token token, size_t position, bool wantsOutput);
  // `position` has a value for each of the model's axes: four with M-RoPE.
  void addEmbedding(size_t slot, std::span<const float> values, const llama_pos* position);
  // `interrupt` is polled between graph nodes. Throws on any other failure.
  Outcome process(std::function<bool()> interrupt = nullptr, const WantedRows& wanted = {});
  // Shares tasks among the compute threads, and waits for them. They must not throw.
  void runOnThreads(size_t count, const std::function<void(size_t)>& task) const;
  AdapterMix& mix() { return mix_; }
  OutputHead& head() { return head_; }
  Logits logits(int32_t row) const;
  void clear() { llama_memory_clear(memory_, false); }
  // Also zeroes the cells. Attention multiplies unused ones by zero, which does not hide a NaN.
  void wipe() { llama_memory_clear(memory_, true); }

  MemoryKind kind() const override { return kind_; }
  size_t capacity() const override { return capacity_; }
  size_t length(size_t slot) const override;
  bool canResumeAt(size_t slot, size_t length) const override;
  bool canShareAt(size_t slot, size_t length) const override;
  bool canRestoreAt(size_t savedLength, size_t length) const override;
  void truncate(size_t slot, size_t length) override;
  bool resume(size_t slot, size_t length, const Bytes& runningState) override;
  bool share(size_t from, size_t to, size_t length, const Bytes* runningState) override;
  bool restore(size_t slot, const Bytes& saved) override;
  Bytes save(size_t slot, Bytes buffer) const override;
  Bytes saveRunningState(size_t slot, Bytes buffer) const override;
  size_t savedSize(size_t slot) const override;
  size_t runningStateSize(size_t slot) const override;

 private:
  const ModelFile& file_;
  // Declared before the context, which still touches it as it is freed.
  std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> threads_;
  llama_context_ptr context_;
  FusedSteps steps_;
  OutputHead head_;
  AdapterMix mix_;
  llama_batch_ext_ptr batch_;
  llama_memory_t memory_;
  std::function<bool()> interrupt_;
  llama_process_type processType_;
  size_t vocabularySize_;
  size_t capacity_;
  size_t window_;  // of sliding-window layers, or 0
  MemoryKind kind_;
  bool sharesEverything_;  // otherwise each slot needs a running state of its own
};

}  // namespace llamarunner
