#include "model/context.h"

#include <ggml-cpu.h>

#include <array>

#include "base/error.h"
#include "base/large_buffer.h"
#include "base/log.h"
#include "internals/context_internals.h"
#include "ops/tasks.h"

namespace llamarunner {
namespace {

llama_seq_id sequence(size_t slot) { return static_cast<llama_seq_id>(slot); }

constexpr llama_state_seq_flags kRunningState = LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY;

Bytes saveWith(llama_state_seq_flags flags, llama_context* context, size_t slot, Bytes buffer) {
  resizeLarge(buffer, llama_state_seq_get_size_ext(context, sequence(slot), flags));
  buffer.resize(
      llama_state_seq_get_data_ext(context, buffer.data(), buffer.size(), sequence(slot), flags));
  return buffer;
}

MemoryKind kindOf(llama_memory_t memory) {
  constexpr std::array kKinds = {MemoryKind::Attention, MemoryKind::SlidingWindow,
                                 MemoryKind::Hybrid, MemoryKind::Recurrent, MemoryKind::Opaque};
  return kKinds.at(static_cast<size_t>(internals::cacheClass(memory)));
}

// A build without OpenMP would otherwise start its threads anew for every step.
ggml_threadpool* newThreadPool(const llama_context_params& params) {
  auto sizes = ggml_threadpool_params_default(std::max(params.n_threads, params.n_threads_batch));
  return ggml_threadpool_new(&sizes);
}

}  // namespace

Context::Context(const Model& model, const ContextSettings& settings)
    : file_(model.file()),
      threads_(newThreadPool(settings.params), ggml_threadpool_free),
      context_(createContext(model.get(), settings.params)),
      steps_(get()),
      head_(internals::outputMatrix(model.get()), internals::bytesEachToken(model.get())),
      batch_(llama_batch_ext_init(get())),
      memory_(llama_get_memory(get())),
      processType_(llama_model_has_encoder(model.get()) ? LLAMA_PROCESS_TYPE_ENCODE
                                                        : LLAMA_PROCESS_TYPE_DECODE),
      vocabularySize_(model.vocabulary().size()),
      // A recurrent model has one state for each slot, however long its sequence is.
      capacity_(llama_model_is_recurrent(model.get()) ? SIZE_MAX : llama_n_ctx(get())),
      window_(llama_model_n_swa(model.get())),
      kind_(kindOf(memory_)),
      // A small sliding-window cache cannot recycle cells that two sequences share.
      sharesEverything_(kind_ == MemoryKind::Attention ||
                        (kind_ == MemoryKind::SlidingWindow && settings.params.swa_full)) {
  const auto poll = [](void* self) {
    const auto& interrupt = static_cast<Context*>(self)->interrupt_;
    if (!interrupt || !interrupt()) return false;
    expectEngineErrors(true);
    return true;
  };
  llama_attach_threadpool(get(), threads_.get(), nullptr);
  llama_set_abort_callback(get(), poll, this);
}

size_t Context::cacheBytes() const {
  size_t bytes = 0;
  for (const auto& use : internals::bufferUse(get())) bytes += use.cacheBytes;
  return bytes;
}

size_t Context::hostBytes() const {
  size_t bytes = 0;
  for (const auto& use : internals::bufferUse(get())) {
    if (ggml_backend_buft_is_host(use.type)) bytes += use.cacheBytes + use.computeBytes;
  }
  return bytes;
}

int32_t Context::add(size_t slot, Token token, size_t position, bool wantsOutput) {
  const int32_t row = llama_batch_ext_add_token(batch_.get(), sequence(slot), token);
  if (row < 0) throw engineError("the batch refused a token, with code " + std::to_string(row));
  const auto at = static_cast<llama_pos>(position);
  llama_batch_ext_set_pos(batch_.get(), row, &at);
  llama_batch_ext_set_output_logits(batch_.get(), row, wantsOutput);
  return row;
}

void Context::addEmbedding(size_t slot, std::span<const float> values, const llama_pos* position) {
  const int32_t row =
      llama_batch_ext_add_embd(batch_.get(), sequence(slot), {values.data(), 1, values.size()});
  if (row < 0) throw engineError("the batch refused media, with code " + std::to_string(row));
  llama_batch_ext_set_pos(batch_.get(), row, position);
}

Context::Outcome Context::process(std::function<bool()> interrupt, const WantedRows& wanted) {
  file_.requireSameWeights();
  interrupt_ = std::move(interrupt);
  takeEngineError();
  int32_t code = 0;
  std::exception_ptr failure;
  try {
    const auto step = [&] {
      code = llama_process(get(), processType_, batch_.get());
      if (code == 0) llama_synchronize(get());
    };
    head_.narrowing(wanted, [&] { steps_.during([&] { mix_.during(step); }); });
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  interrupt_ = nullptr;
  expectEngineErrors(false);
  // A write sets a file's time before its bytes, so this sees any that the step could have read.
  file_.requireSameWeights();
  if (failure) std::rethrow_exception(failure);
  if (code == 0) return Outcome::Done;
  if (code == 1) return Outcome::NoRoom;
  if (code == 2) return Outcome::Interrupted;
  throw engineError("the engine failed with code " + std::to_string(code) + ": " +
                    takeEngineError());
}

void Context::runOnThreads(size_t count, const std::function<void(size_t)>& task) const {
  runTasks(threads_.get(), llama_n_threads(get()), count, task);
}

Logits Context::logits(int32_t row) const {
  const float* values = llama_get_logits_ith(get(), row);
  if (!values) throw modelError("this model gives no logits");
  return {values, vocabularySize_};
}

size_t Context::length(size_t slot) const {
  return llama_memory_seq_pos_max(memory_, sequence(slot)) + 1;
}

bool Context::canResumeAt(size_t slot, size_t length) const {
  const size_t held = this->length(slot);
  if (length == 0) return true;
  if (!canRewind() || length > held) return length == held;
  // Cells behind a sliding window may have been recycled, and trimming does not say so.
  const size_t firstNeeded = window_ > 0 && length >= window_ ? length - window_ + 1 : 0;
  return static_cast<size_t>(llama_memory_seq_pos_min(memory_, sequence(slot))) <= firstNeeded;
}

bool Context::canShareAt(size_t slot, size_t length) const {
  return isSeparable() && canResumeAt(slot, length) &&
         (sharesEverything_ || canRestoreAt(this->length(slot), length));
}

bool Context::canRestoreAt(size_t savedLength, size_t length) const {
  if (kind_ != MemoryKind::SlidingWindow) return canRewind() || length == savedLength;
  // The engine saves the cells that the last token saw.
  return savedLength <= window_ || length + 1 >= savedLength;
}

void Context::truncate(size_t slot, size_t length) {
  llama_memory_seq_rm(memory_, sequence(slot), length == 0 ? -1 : static_cast<llama_pos>(length),
                      -1);
}

bool Context::resume(size_t slot, size_t length, const Bytes& runningState) {
  if (llama_state_seq_set_data_ext(get(), runningState.data(), runningState.size(), sequence(slot),
                                   kRunningState) > 0 &&
      llama_memory_seq_rm(memory_, sequence(slot), static_cast<llama_pos>(length), -1)) {
    return true;
  }
  truncate(slot, 0);
  return false;
}

bool Context::share(size_t from, size_t to, size_t length, const Bytes* runningState) {
  llama_memory_seq_cp(memory_, sequence(from), sequence(to), 0, static_cast<llama_pos>(length));
  if (!runningState && sharesEverything_) return true;
  if (!resume(to, length, runningState ? *runningState : saveRunningState(from, {}))) return false;
  // Chunked attention windows keep fewer cells than `canRestoreAt` assumes.
  if (!canRewind() || canResumeAt(to, length)) return true;
  truncate(to, 0);
  return false;
}

bool Context::restore(size_t slot, const Bytes& saved) {
  const QuietLog quiet;  // a lack of room is routine: the caller makes more, and tries again
  if (llama_state_seq_set_data(get(), saved.data(), saved.size(), sequence(slot)) > 0) return true;
  truncate(slot, 0);
  return false;
}

Bytes Context::save(size_t slot, Bytes buffer) const {
  return saveWith(0, get(), slot, std::move(buffer));
}

Bytes Context::saveRunningState(size_t slot, Bytes buffer) const {
  return saveWith(kRunningState, get(), slot, std::move(buffer));
}

size_t Context::savedSize(size_t slot) const {
  return llama_state_seq_get_size(get(), sequence(slot));
}

size_t Context::runningStateSize(size_t slot) const {
  return llama_state_seq_get_size_ext(get(), sequence(slot), kRunningState);
}

}  // namespace llamarunner
