#pragma once

#include <llama.h>

#include "generated/idl.h"
#include "model/source.h"

namespace llamarunner {

// How a model's weights get into memory.
struct LoadPlan {
  LoadPlan(const Source& source, const ModelOptions& options, bool usesGpu);

  llama_load_mode mode() const;

  bool mayMap;
  bool locks;
  bool ownProducts;  // with a GPU, the CPU's weights stay as the GPU can read them
  bool copiesFreely;
  bool maps;
};

}  // namespace llamarunner
