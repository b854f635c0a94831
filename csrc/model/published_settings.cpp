#include "model/published_settings.h"

#include <ggml-cpp.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/json.h"
#include "internals/model_internals.h"

namespace llamarunner {
namespace {

Activation activationNamed(const std::string& name) {
  const std::map<std::string, Activation> known{
      {"Identity", [](double x) { return x; }},
      {"Tanh", [](double x) { return std::tanh(x); }},
      {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"ReLU", [](double x) { return std::max(x, 0.0); }},
      {"GELU", [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }}};
  return known.at(name);
}

std::vector<PoolingMode> poolingOf(const llama_model* model, const Json& json) {
  const std::map<std::string, PoolingMode> known{
      {"cls", PoolingMode::Cls},
      {"max", PoolingMode::Max},
      {"mean", PoolingMode::Mean},
      {"mean_sqrt_len_tokens", PoolingMode::MeanSqrtLength},
      {"weightedmean", PoolingMode::WeightedMean},
      {"lasttoken", PoolingMode::Last}};
  std::vector<PoolingMode> modes;
  for (const std::string& name : json.value("pooling", std::vector<std::string>()))
    modes.push_back(known.at(name));
  if (modes.size() > known.size()) throw std::length_error("too many modes");
  if (!modes.empty()) return modes;
  const auto own = internals::ownPooling(model);
  if (own == LLAMA_POOLING_TYPE_CLS) return {PoolingMode::Cls};
  return {own == LLAMA_POOLING_TYPE_LAST ? PoolingMode::Last : PoolingMode::Mean};
}

// The engine refuses tensors that it does not know, and keeps no arrays of the metadata. So the
// weights are such arrays, and the header is read again for them.
std::vector<DenseLayer> denseLayers(const Json& described, const Source& source, size_t inputs) {
  gguf_context_ptr header;
  source.withFile([&](FILE* file) {
    header.reset(gguf_init_from_file_ptr(file, {.no_alloc = true, .ctx = nullptr}));
  });
  std::vector<DenseLayer> layers;
  for (const Json& each : described) {
    const std::string name = "llamarunner.dense." + std::to_string(layers.size());
    const int64_t key = header ? gguf_find_key(header.get(), name.c_str()) : -1;
    if (key < 0 || gguf_get_kv_type(header.get(), key) != GGUF_TYPE_ARRAY ||
        gguf_get_arr_type(header.get(), key) != GGUF_TYPE_FLOAT32) {
      throw std::out_of_range(name);
    }
    const size_t count = gguf_get_arr_n(header.get(), key);
    if (count == 0 || count % (inputs + 1) != 0) throw std::length_error(name);
    const auto* values = static_cast<const float*>(gguf_get_arr_data(header.get(), key));
    layers.push_back({each.value("normalizesInput", false),
                      count / (inputs + 1),
                      {values, values + count},
                      activationNamed(each.at("activation").get<std::string>())});
    inputs = layers.back().outputs;
  }
  return layers;
}

}  // namespace

PublishedSettings::PublishedSettings(const llama_model* model, const Source& source) {
  const auto damaged = [&] {
    return modelError(source.name() + ": its llamarunner.settings are damaged");
  };
  const auto metadata = internals::metadata(model);
  const auto found = metadata.find("llamarunner.settings");
  try {
    const Json json = found == metadata.end() ? Json::object() : Json::parse(found->second);
    endTokens = json.value("endTokens", endTokens);
    maxTokens = json.value("maxTokens", maxTokens);
    cutsStart = json.value("cutsStart", cutsStart);
    prompts = json.value("prompts", prompts);
    defaultPromptName = json.value("defaultPromptName", defaultPromptName);
    poolsPrompt = json.value("poolsPrompt", poolsPrompt);
    pooling = poolingOf(model, json);
    if (json.contains("layers"))
      layers = denseLayers(json["layers"], source, pooling.size() * llama_model_n_embd_out(model));
    maxWidth = json.value("maxWidth", maxWidth);
    normalizes = json.value("normalizes", normalizes);
    scoreActivation = activationNamed(json.value("scoreActivation", "Identity"));
  } catch (const Json::exception&) {
    throw damaged();
  } catch (const std::logic_error&) {
    throw damaged();
  }
  if (maxTokens == 0 || maxWidth == 0 ||
      !(defaultPromptName.empty() || prompts.contains(defaultPromptName))) {
    throw damaged();
  }
}

size_t PublishedSettings::widthAfter(size_t pooledWidth) const {
  return std::min(layers.empty() ? pooledWidth : layers.back().outputs, maxWidth);
}

}  // namespace llamarunner
