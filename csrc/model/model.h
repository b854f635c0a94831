#pragma once

#include <llama-cpp.h>

#include <functional>
#include <map>

#include "devices/devices.h"
#include "generated/idl.h"
#include "model/source.h"
#include "model/vocabulary.h"

namespace llamarunner {

// Weights and vocabulary. Reading it is thread-safe.
class Model {
 public:
  Model(const Source& source, const ModelOptions& options, const std::function<bool()>& cancelled);

  llama_model* get() const { return model_.get(); }
  const Vocabulary& vocabulary() const { return vocabulary_; }
  const Devices& gpus() const { return gpus_; }
  uint64_t fingerprint() const { return fingerprint_; }
  std::map<std::string, std::string> metadata() const;

  // False for encoders, encoder-decoders and diffusion models.
  bool canGenerate() const;
  bool isCausal() const;
  bool mostlyUsesOwnKernels() const;
  bool hasLearnedPositions() const;
  enum llama_pooling_type ownPooling() const;
  // Whether every attention head's key, or value, is a whole number of the type's blocks.
  bool headsDivideInto(ggml_type type, bool values) const;
  double cacheBytesPerToken(ggml_type keys, ggml_type values, bool withSlidingLayers) const;

 private:
  Devices gpus_;
  llama_model_ptr model_;
  Vocabulary vocabulary_;
  uint64_t fingerprint_;
};

}  // namespace llamarunner
