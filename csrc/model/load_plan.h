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
  bool interleaves;
  bool maps;
};

}  // namespace llamarunner
