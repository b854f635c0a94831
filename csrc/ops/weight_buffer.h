// A ggml buffer type that interleaves weights as they are loaded.
#pragma once

#include <ggml-backend.h>

#include "kernels/panels.h"

namespace llamarunner {

// While this lives, the model that this thread loads has its weights interleaved.
class Interleaving {
 public:
  Interleaving(bool fromMapping, bool locked, bool everyType = true);
  ~Interleaving();
  Interleaving(const Interleaving&) = delete;
  Interleaving& operator=(const Interleaving&) = delete;

  static bool isUnderWay();
  static bool takes(const ggml_tensor& weight);

  const bool isFromMapping;
  const bool isLocked;
  const bool takesEveryType;  // or only those that the engine would copy anyway
};

ggml_backend_buffer_type makeWeightBufferType(ggml_backend_dev_t device, void* context);

bool isWeightBuffer(ggml_backend_buffer_type_t type);

// Whether a tensor has a type and shape that we interleave: a matrix, or one for each expert.
bool suitsPanels(const ggml_tensor& tensor);

inline Matrix matrixOf(const ggml_tensor& tensor) {
  return {.type = tensor.type, .rows = tensor.ne[1], .columns = tensor.ne[0]};
}

// Null unless the tensor was loaded into our buffer. A view has none.
const std::byte* panelsOf(const ggml_tensor& tensor);

// Makes the tensor's own memory readable by ggml's kernels, and moves its panels elsewhere. For the
// few architectures that also use a matrix in another way. Does nothing to any other tensor.
void restoreEngineLayout(const ggml_tensor& tensor);
// How often that has moved panels, in this process.
uint64_t layoutChanges();

}  // namespace llamarunner
