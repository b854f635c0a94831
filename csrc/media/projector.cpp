#include "media/projector.h"

#include <ggml-cpp.h>

#include <array>
#include <cmath>

#include "base/cancellation.h"
#include "base/log.h"
#include "base/random_id.h"
#include "model/diagnosis.h"
#include "ops/kernel_registry.h"

namespace llamarunner {
namespace {

// Pictures that every projector scales to its own limits.
constexpr uint32_t kSmallSide = 64;
constexpr uint32_t kLargeSide = 8192;

// These cut a picture into tiles of `image_size`. For others, 0 means any size.
constexpr std::array kTilingKinds = {"idefics3", "internvl", "ldp",      "ldpv2",
                                     "llama4",   "mlp",      "resampler"};
// Whisper's encoder uses its table of positions without asking whether there is one.
constexpr std::array kWhisperKinds = {"glma",     "higgs_audio", "meralion", "musicflamingo",
                                      "qwen2.5o", "qwen2a",      "ultravox", "voxtral"};
constexpr uint32_t kMostTilesAcross = 64;
// The model squares embeddings, and an infinity in the KV cache would spread to other streams.
constexpr float kLargestEmbedding = 1e12F;

std::optional<uint32_t> numberAt(const gguf_context* header, const std::string& key) {
  const int64_t index = gguf_find_key(header, key.c_str());
  if (index < 0 || gguf_get_kv_type(header, index) != GGUF_TYPE_UINT32) return std::nullopt;
  return gguf_get_val_u32(header, index);
}

// Of the "vision" or the "audio" encoder. Empty if there is none.
std::string encoderKind(const gguf_context* header, const std::string& modality) {
  if (!numberAt(header, "clip." + modality + ".block_count")) return "";
  const std::string kind = textAt(header, "clip.projector_type");
  return kind.empty() ? textAt(header, ("clip." + modality + ".projector_type").c_str()) : kind;
}

// A size that the engine would divide by, or fill the memory with. Empty if all are plausible.
std::string impossibleSize(const gguf_context* header) {
  for (const std::string modality : {"vision", "audio"}) {
    const std::string key = "clip." + modality + ".block_count";
    const std::string tensor = modality.substr(0, 1) + ".blk.0.attn_out.weight";
    if (numberAt(header, key) == 0U && gguf_find_tensor(header, tensor.c_str()) >= 0) return key;
  }
  const std::string kind = encoderKind(header, "vision");
  const auto size = [&](const char* name) {
    return numberAt(header, std::string("clip.vision.") + name).value_or(0);
  };
  const uint32_t tile = size("image_size");
  if (tile == 0 ? std::ranges::count(kTilingKinds, kind) > 0 : tile < size("patch_size"))
    return "clip.vision.image_size";
  const uint32_t side = size("preproc_image_size");
  if (side > 0 && (side < size("patch_size") || (tile > 0 && side / tile > kMostTilesAcross)))
    return "clip.vision.preproc_image_size";
  if (size("image_min_pixels") > kLargeSide * kLargeSide) return "clip.vision.image_min_pixels";
  return "";
}

// Checks what the engine does not.
void checkHeader(const Source& source) {
  requireGguf(source);
  takeEngineError();
  gguf_context_ptr header;
  int64_t start = 0;
  source.withFile([&](FILE* file) {
    start = ftello(file);
    header.reset(gguf_init_from_file_ptr(file, {true, nullptr}));
  });
  if (!header) throwLoadFailure(source);
  if (const std::string kind = textAt(header.get(), "general.architecture"); kind != "clip") {
    throw modelError(source.name() + " is not a projector (mmproj): its architecture is " + kind);
  }
  // Its chunks depend on where in the prompt they stand, which the cache's keys leave out.
  if (textAt(header.get(), "clip.projector_type") == "deepseek4v") {
    throw modelError(source.name() + " is a deepseek4v projector, which is not supported");
  }
  if (const std::string key = impossibleSize(header.get()); !key.empty())
    throw modelError(source.name() + " is damaged: its " + key + " cannot be right");
  if (std::ranges::count(kWhisperKinds, encoderKind(header.get(), "audio")) > 0 &&
      gguf_find_tensor(header.get(), "a.position_embd.weight") < 0) {
    throw modelError(source.name() + " is damaged: it lacks the tensor a.position_embd.weight");
  }
  requireWhole(source, header.get(), start);
}

// The engine's reason, without its prefixes and the lines of advice that follow.
std::string engineReason() {
  std::string reason = takeEngineError();
  if (reason.starts_with("error: ")) reason.erase(0, std::string_view("error: ").size());
  return reason.substr(0, reason.find('\n'));
}

}  // namespace

Projector::Projector(const Source& source, const Model& model, const ModelOptions& options,
                     size_t stepLimit)
    : embeddingWidth_(llama_model_n_embd_inp(model.get())),
      salt_(randomId(32)),
      usesOwnKernels_(model.hasOwnProducts()) {
  checkHeader(source);
  mtmd_context_params params = mtmd_context_params_default();
  params.use_gpu = !model.gpus().empty();
  if (params.use_gpu) params.device = model.gpus().front();
  params.n_threads = options.context.nThreadsBatch.value_or(options.context.nThreads.value_or(1));
  params.flash_attn_type =
      options.context.flashAttn ? LLAMA_FLASH_ATTN_TYPE_AUTO : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  params.print_timings = false;
  params.warmup = false;
  params.cb_eval = onNode;
  params.cb_eval_user_data = this;
  params.progress_callback = [](float /*progress*/, void* /*data*/) {
    return !CancelScope::isCancelled();
  };
  load(source, model, params);
  if (modalities().empty()) throw modelError(source.name() + " reads neither images nor audio");
  if (!mtmd_support_vision(get())) return;

  size_t budget = options.imageMaxTokens;
  const bool readsInOneStep = mtmd_decode_use_non_causal(get(), nullptr);
  // Other shapes round to a few more tokens than a square does.
  if (budget == 0 && (!readsInOneStep || pictureTokens(kLargeSide) * 9 / 8 <= stepLimit)) return;
  if (readsInOneStep && (budget == 0 || budget > stepLimit)) budget = stepLimit;
  // The engine takes the budget only as it loads, and refuses one below the projector's minimum.
  params.image_max_tokens = static_cast<int>(budget);
  if (budget < pictureTokens(kSmallSide)) params.image_min_tokens = 1;
  load(source, model, params);
  if (const size_t largest = pictureTokens(kLargeSide);
      options.imageMaxTokens > 0 && largest > options.imageMaxTokens) {
    throw optionError("imageMaxTokens", "this projector cannot scale every picture to fewer than " +
                                            std::to_string(largest) + " tokens");
  }
}

void Projector::load(const Source& source, const Model& model, const mtmd_context_params& params) {
  context_.reset();
  takeEngineError();
  source.withPath(
      [&](const char* path) { context_.reset(mtmd_init_from_file(path, model.get(), params)); });
  throwIfCancelled();
  if (!context_) throw modelError(source.name() + " cannot be loaded: " + engineReason());
}

size_t Projector::pictureTokens(uint32_t side) const {
  const mtmd::bitmap_ptr outline(mtmd_bitmap_init(side, side, nullptr));
  const mtmd::input_chunks_ptr chunks = split({outline.get()}, "imageMaxTokens");
  size_t tokens = 0;
  for (size_t index = 0; index < mtmd_input_chunks_size(chunks.get()); ++index) {
    const mtmd_input_chunk* chunk = mtmd_input_chunks_get(chunks.get(), index);
    if (mtmd_input_chunk_get_type(chunk) == MTMD_INPUT_CHUNK_TYPE_IMAGE)
      tokens += mtmd_input_chunk_get_n_tokens(chunk);
  }
  return tokens;
}

std::vector<Modality> Projector::modalities() const {
  std::vector<Modality> found;
  if (mtmd_support_vision(get())) found.push_back(Modality::Image);
  if (mtmd_support_audio(get())) found.push_back(Modality::Audio);
  return found;
}

mtmd::input_chunks_ptr Projector::split(const std::vector<const mtmd_bitmap*>& bitmaps,
                                        const std::string& path) const {
  std::vector<mtmd_input_part> parts(bitmaps.size());
  std::vector<const mtmd_input_part*> pointers(bitmaps.size());
  for (size_t index = 0; index < bitmaps.size(); ++index) {
    parts[index].bitmap = bitmaps[index];
    pointers[index] = &parts[index];
  }
  mtmd::input_chunks_ptr chunks(mtmd_input_chunks_init());
  takeEngineError();
  if (mtmd_tokenize_from_parts(get(), chunks.get(), pointers.data(), pointers.size(), false) != 0) {
    const std::string reason = engineReason();
    if (isFailedCheck(reason)) throw modelError("the projector failed: " + reason);
    throw optionError(path, "the projector refused it: " + reason);
  }
  return chunks;
}

bool Projector::onNode(ggml_tensor* node, bool isAsking, void* self) {
  auto& projector = *static_cast<Projector*>(self);
  if (isAsking && projector.usesOwnKernels_) claimNode(*node);
  if (isAsking) return node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_FLASH_ATTN_EXT;
  if (projector.proceed_ && !projector.wasStopped_)
    projector.wasStopped_ = !(*projector.proceed_)();
  return !projector.wasStopped_;
}

std::vector<float> Projector::encode(const mtmd_input_chunk* chunk,
                                     const std::function<bool()>& proceed) {
  proceed_ = &proceed;
  wasStopped_ = false;
  takeEngineError();
  const int32_t failed = mtmd_encode_chunk(context_.get(), chunk);
  proceed_ = nullptr;
  if (wasStopped_) return {};
  if (failed != 0) {
    const std::string reason = "the projector failed: " + engineReason();
    const bool lacksMemory = takeAllocationFailure() && !isFailedCheck(reason);
    throw lacksMemory ? engineError(reason).withDetail("outOfMemory", true) : modelError(reason);
  }
  const std::span values(mtmd_get_output_embd(context_.get()),
                         mtmd_input_chunk_get_n_tokens(chunk) * embeddingWidth_);
  if (!std::ranges::all_of(values, [](float each) { return std::abs(each) < kLargestEmbedding; }))
    throw modelError("the projector computed NaN or overflowed; its weights are damaged");
  return {values.begin(), values.end()};
}

}  // namespace llamarunner
