#include "model/model.h"

#include "base/log.h"
#include "hooks/hooks.h"
#include "model/diagnosis.h"
#include "ops/weight_ops.h"

namespace llamarunner {

bool canGenerate(const llama_model* model) {
  return internals::isCausal(model) && !llama_model_has_encoder(model) &&
         llama_model_has_decoder(model) && !llama_model_is_diffusion(model) &&
         internals::ownPooling(model) != LLAMA_POOLING_TYPE_RANK;
}

Model::Model(const Source& source, const LoadPlan& plan) try
    : gpus_(plan.gpus),
      file_(source, plan),
      model_(loadModel(source, plan)),
      published_(get(), source),
      vocabulary_(llama_model_get_vocab(get()), published_.endTokens),
      hasOwnHead_(plan.loadsMtpLayer && llama_model_n_layer_nextn(get()) == 1),
      hasOwnProducts_(plan.ownProducts) {
  file_.adopt(get());
} catch (const std::logic_error& error) {
  throw modelError(source.name() + " is damaged: " + error.what());
}

Adapter Model::loadAdapter(const Source& source) const {
  requireGguf(source);
  takeEngineError();
  const QuietLog quiet;  // the engine warns of each matrix that it keeps in its own layout
  llama_adapter_lora* adapter = nullptr;
  source.withFile(
      [&](FILE* file) { adapter = llama_adapter_lora_init_from_file_ptr(get(), file); });
  if (!adapter) throwLoadFailure(source);
  if (!hasOwnProducts_) return {adapter};
  AdapterParts parts;
  internals::takePlainPairs(adapter, hooks::adapterListMutex(),
                            [&](const auto& name, const auto& down, const auto& up, float factor) {
                              parts.emplace(name, AdapterPart{{down, up}, factor});
                            });
  const std::vector<ggml_tensor*> rest = internals::weights(adapter);
  for (ggml_tensor* tensor : rest) multiplyInPlace(*tensor);
  return {adapter, std::move(parts), rest.empty()};
}

bool Model::mostlyUsesOwnKernels() const {
  size_t bytes = 0;
  for (const ggml_tensor* tensor : internals::weights(get())) {
    if (isMultipliedByUs(*tensor)) bytes += ggml_nbytes(tensor);
  }
  return bytes > llama_model_size(get()) / 2;
}

}  // namespace llamarunner
