#pragma once

#include <llama-cpp.h>

#include <map>

#include "devices/devices.h"
#include "generated/idl.h"
#include "internals/model_internals.h"
#include "model/model_file.h"
#include "model/published_settings.h"
#include "model/vocabulary.h"
#include "ops/adapter_mix.h"

namespace llamarunner {

// A LoRA adapter. Our kernels apply its `parts`, and the engine whatever is left.
struct Adapter {
  llama_adapter_lora* engine;  // the model owns it
  AdapterParts parts;
  bool isAllInParts = false;
};

// False for encoders, encoder-decoders and diffusion models.
bool canGenerate(const llama_model* model);

// Weights and vocabulary. Reading it is thread-safe.
class Model {
 public:
  Model(const Source& source, const LoadPlan& plan);
  ~Model() { file_.release(); }
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  llama_model* get() const { return model_.get(); }
  const Vocabulary& vocabulary() const { return vocabulary_; }
  const PublishedSettings& published() const { return published_; }
  const Devices& gpus() const { return gpus_; }
  const ModelFile& file() const { return file_; }
  uint64_t fingerprint() const { return file_.fingerprint(); }
  std::map<std::string, std::string> metadata() const { return internals::metadata(get()); }
  Adapter loadAdapter(const Source& source) const;

  bool hasOwnProducts() const { return hasOwnProducts_; }
  bool canGenerate() const { return llamarunner::canGenerate(get()); }
  bool isCausal() const { return internals::isCausal(get()); }
  // Whether an MTP layer was loaded with it.
  bool hasOwnHead() const { return hasOwnHead_; }
  bool mostlyUsesOwnKernels() const;
  enum llama_pooling_type ownPooling() const { return internals::ownPooling(get()); }
  size_t embeddingWidth() const {
    return published_.widthAfter(published_.pooling.size() * llama_model_n_embd_out(get()));
  }

 private:
  Devices gpus_;
  ModelFile file_;
  llama_model_ptr model_;
  PublishedSettings published_;
  Vocabulary vocabulary_;
  bool hasOwnHead_;
  bool hasOwnProducts_;
};

}  // namespace llamarunner
