// The settings of a model's repository that GGUF has no keys for. Our conversions store them as
// JSON in `llamarunner.settings`, which docs/models.md describes. Other files get the defaults.
#pragma once

#include <llama.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/types.h"
#include "model/source.h"

namespace llamarunner {

enum class PoolingMode : uint8_t { Cls, Max, Mean, MeanSqrtLength, WeightedMean, Last };
using Activation = double (*)(double);

// A dense layer after the pooling.
struct DenseLayer {
  bool normalizesInput = false;
  size_t outputs = 0;
  std::vector<float> rows;  // for each output, its weights and then its bias
  Activation activation = nullptr;
};

struct PublishedSettings {
  // Throws a ModelError if they are damaged.
  PublishedSettings(const llama_model* model, const Source& source);

  // The size of an embedding, where pooling gives this many values.
  size_t widthAfter(size_t pooledWidth) const;

  Tokens endTokens;  // besides those that the engine knows
  size_t maxTokens = SIZE_MAX;
  bool cutsStart = false;
  std::map<std::string, std::string> prompts;
  std::string defaultPromptName;
  bool poolsPrompt = true;
  std::vector<PoolingMode> pooling;  // their vectors are joined; never empty
  std::vector<DenseLayer> layers;
  size_t maxWidth = SIZE_MAX;
  bool normalizes = true;
  Activation scoreActivation = nullptr;
};

}  // namespace llamarunner
