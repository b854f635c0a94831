// Gets a model's weights into memory.
#pragma once

#include <llama-cpp.h>

#include "devices/devices.h"
#include "generated/idl.h"
#include "model/source.h"

namespace llamarunner {

// What planning needs from a GGUF's header. A split model is judged by its first part.
struct ModelHeader {
  // Throws a ModelError if the source is no GGUF, or has no weights.
  explicit ModelHeader(const Source& source);

  std::string architecture;
  size_t vocabularySize = 0;
  bool mostlySuitsPanels = false;
  bool hasMtpLayer = false;  // a draft head, inside a model's file or alone
  bool isOnlyHead = false;
};

struct LoadPlan {
  // Faster kernels need a rearranged copy of the weights. Without `mayCopy`, none is made.
  LoadPlan(const Source& source, ModelHeader modelHeader, const ModelOptions& options,
           bool mayCopy);

  ModelHeader header;
  Devices gpus;
  int32_t gpuLayers;
  bool isDryRun;
  bool checksTensors;
  bool hashesFile;
  bool mayMap;
  bool locks;
  bool ownProducts;  // with a GPU, the CPU's weights stay as the GPU can read them
  bool loadsMtpLayer;
  bool copies;
  bool copiesEveryType;  // or only those that the engine would copy for its own kernels
  bool maps;
};

llama_model_ptr loadModel(const Source& source, const LoadPlan& plan);

// Only the shapes of the weights, with no data and no vocabulary. It is quick, and enough to make
// contexts that report their sizes.
llama_model_ptr loadShapes(const Source& source, LoadPlan plan);

}  // namespace llamarunner
