#include "model/loading.h"

#include <ggml-cpp.h>

#include <array>
#include <cstdlib>

#include "base/cancellation.h"
#include "base/log.h"
#include "internals/model_internals.h"
#include "model/diagnosis.h"
#include "ops/kernel_registry.h"
#include "ops/weight_buffer.h"
#include "ops/weight_ops.h"
#include "os/mapping_guard.h"

namespace llamarunner {
namespace {

constexpr std::array kHeadArchitectures = {"eagle3", "dflash", "gemma4-assistant"};
// Other architectures have MTP layers too, but the engine may have no graph for them, and abort.
constexpr std::array kMtpArchitectures = {"qwen35", "qwen35moe", "qwen3next"};

llama_load_mode modeOf(const LoadPlan& plan) {
  if (plan.isDryRun) return LLAMA_LOAD_MODE_NONE;
  if (plan.maps) return plan.locks ? LLAMA_LOAD_MODE_MMAP_MLOCK : LLAMA_LOAD_MODE_MMAP;
  return plan.locks ? LLAMA_LOAD_MODE_MLOCK : LLAMA_LOAD_MODE_NONE;
}

// Null if the engine refuses.
llama_model_ptr tryLoad(const Source& source, const LoadPlan& plan,
                        const llama_model_kv_override* overrides) {
  std::optional<Interleaving> interleaving;
  if (plan.ownProducts) interleaving.emplace(plan.maps, plan.locks, plan.copiesEveryType);

  llama_model_params params = llama_model_default_params();
  params.load_mode = modeOf(plan);
  params.load_mtp = plan.loadsMtpLayer;
  params.no_alloc = plan.isDryRun;
  params.kv_overrides = overrides;
  params.use_extra_bufts = plan.copies;
  // Lazy tensors are mapped whatever the load mode is.
  if (!plan.mayMap) params.lazy_mode = LLAMA_LAZY_MODE_OFF;
  params.check_tensors = plan.checksTensors;
  params.n_gpu_layers = plan.gpuLayers;
  Devices devices = plan.gpus;
  devices.push_back(nullptr);
  params.devices = devices.data();
  params.progress_callback = [](float /*progress*/, void* /*data*/) {
    return !CancelScope::isCancelled();
  };

  std::optional<MappingGuard> guard;
  if (plan.maps && !plan.isDryRun) guard.emplace();
  takeEngineError();
  llama_model_ptr model;
  if (source.partCount() > 1) {
    source.withPartPaths([&](std::vector<const char*> paths) {
      model.reset(llama_model_load_from_splits(paths.data(), paths.size(), params));
    });
  } else {
    source.withFile([&](FILE* file) { model.reset(llama_model_load_from_file_ptr(file, params)); });
  }
  throwIfCancelled();
  if (guard && guard->hasFaulted()) throw modelError(source.name() + " cannot be read to its end");
  if (model && plan.ownProducts) {
    for (ggml_tensor* tensor : internals::weights(model.get()))
      (plan.isDryRun ? markUnloaded : multiplyInPlace)(*tensor);
  }
  return model;
}

// No tensor's shape bounds these. A step asks for memory in proportion to the window, and takes a
// huge number of rotated dimensions for a negative one.
void checkUnboundedSizes(const Source& source, const llama_model* model) {
  constexpr uint64_t kLargest = uint64_t{1} << 26;
  const auto damage = [&](const std::string& name) {
    return modelError(source.name() + " is damaged: its " + name + " is impossibly large");
  };
  if (static_cast<uint32_t>(llama_model_n_swa(model)) > kLargest) throw damage("sliding window");
  for (const auto& [key, value] : internals::metadata(model)) {
    if (key.find(".rope.dimension_count") != std::string::npos &&
        std::strtoull(value.c_str(), nullptr, 10) > kLargest) {
      throw damage(key);
    }
  }
}

}  // namespace

ModelHeader::ModelHeader(const Source& source) {
  requireGguf(source);
  takeEngineError();
  ggml_context* shapes = nullptr;
  gguf_context_ptr header;
  source.withFile([&](FILE* file) {
    header.reset(gguf_init_from_file_ptr(file, {.no_alloc = true, .ctx = &shapes}));
  });
  if (!header) throwLoadFailure(source);
  const ggml_context_ptr owner(shapes);
  if (gguf_get_n_tensors(header.get()) == 0 && gguf_find_key(header.get(), "split.no") < 0)
    throw modelError(source.name() + " has no weights; it may hold only a vocabulary");

  architecture = textAt(header.get(), "general.architecture");
  const int64_t tokens = gguf_find_key(header.get(), "tokenizer.ggml.tokens");
  if (tokens >= 0 && gguf_get_kv_type(header.get(), tokens) == GGUF_TYPE_ARRAY)
    vocabularySize = gguf_get_arr_n(header.get(), tokens);
  size_t bytes = 0;
  bool hasFirstLayer = false;
  for (ggml_tensor* each = ggml_get_first_tensor(shapes); each;
       each = ggml_get_next_tensor(shapes, each)) {
    if (suitsPanels(*each)) bytes += ggml_nbytes(each);
    const std::string_view name = ggml_get_name(each);
    hasMtpLayer |= name.ends_with(".nextn.eh_proj.weight");
    hasFirstLayer |= name.starts_with("blk.0.");
  }
  const bool isWhole = gguf_find_key(header.get(), "split.no") < 0;
  isOnlyHead = std::ranges::count(kHeadArchitectures, architecture) > 0 ||
               (hasMtpLayer && isWhole && !hasFirstLayer);
  hasMtpLayer &= std::ranges::count(kMtpArchitectures, architecture) > 0;
  mostlySuitsPanels = bytes > source.size() / 2;
}

LoadPlan::LoadPlan(const Source& source, ModelHeader modelHeader, const ModelOptions& options,
                   bool mayCopy)
    : header(std::move(modelHeader)),
      gpus(options.nGpuLayers == 0 ? Devices() : llamarunner::gpus()),
      gpuLayers(options.nGpuLayers),
      isDryRun(options.dryRun),
      checksTensors(options.checkTensors),
      hashesFile(options.hashesFile),
      mayMap(options.useMmap && source.isMappable()),
      locks(options.useMlock),
      ownProducts(options.context.ownKernels && hasOwnKernels() && gpus.empty()),
      loadsMtpLayer(header.hasMtpLayer && (header.isOnlyHead || options.context.ownDraftHead)),
      copies(mayCopy || !mayMap),
      copiesEveryType(!mayMap || (copies && !source.isHeldElsewhere())),
      // Beside the copy, a mapping would hold its address space, be locked whole, and keep a model
      // that was given as bytes in memory twice.
      maps(mayMap && !(ownProducts && copiesEveryType && header.mostlySuitsPanels)) {}

llama_model_ptr loadModel(const Source& source, const LoadPlan& plan) {
  llama_model_ptr model = tryLoad(source, plan, nullptr);
  if (!model) throwLoadFailure(source);
  if (llama_vocab_type(llama_model_get_vocab(model.get())) == LLAMA_VOCAB_TYPE_NONE) {
    throw modelError(source.name() + " has no tokenizer");
  }
  checkUnboundedSizes(source, model.get());
  return model;
}

llama_model_ptr loadShapes(const Source& source, LoadPlan plan) {
  plan.isDryRun = true;
  // An empty key ends the list.
  std::array<llama_model_kv_override, 3> overrides{{
      {.tag = LLAMA_KV_OVERRIDE_TYPE_STR, .key = "tokenizer.ggml.model", .val_str = "none"},
      {.tag = LLAMA_KV_OVERRIDE_TYPE_INT,
       .val_i64 = static_cast<int64_t>(plan.header.vocabularySize)},
  }};
  std::snprintf(overrides[1].key, sizeof(overrides[1].key), "%s.vocab_size",
                plan.header.architecture.c_str());
  llama_model_ptr model =
      plan.header.vocabularySize > 0 ? tryLoad(source, plan, overrides.data()) : nullptr;
  // With its vocabulary, a model either loads or fails for the reason that a user should see.
  return model ? std::move(model) : loadModel(source, plan);
}

}  // namespace llamarunner
