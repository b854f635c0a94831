#include "model/quantize.h"

#include <llama.h>

#include <map>

#include "base/error.h"
#include "base/log.h"

namespace llamarunner {
namespace {

// The smaller IQ types are left out: they need an importance matrix.
const std::map<std::string, llama_ftype>& fileTypes() {
  static const std::map<std::string, llama_ftype> kTypes = {
      {"F32", LLAMA_FTYPE_ALL_F32},          {"F16", LLAMA_FTYPE_MOSTLY_F16},
      {"BF16", LLAMA_FTYPE_MOSTLY_BF16},     {"Q8_0", LLAMA_FTYPE_MOSTLY_Q8_0},
      {"Q6_K", LLAMA_FTYPE_MOSTLY_Q6_K},     {"Q5_K_M", LLAMA_FTYPE_MOSTLY_Q5_K_M},
      {"Q5_K_S", LLAMA_FTYPE_MOSTLY_Q5_K_S}, {"Q5_1", LLAMA_FTYPE_MOSTLY_Q5_1},
      {"Q5_0", LLAMA_FTYPE_MOSTLY_Q5_0},     {"Q4_K_M", LLAMA_FTYPE_MOSTLY_Q4_K_M},
      {"Q4_K_S", LLAMA_FTYPE_MOSTLY_Q4_K_S}, {"Q4_1", LLAMA_FTYPE_MOSTLY_Q4_1},
      {"Q4_0", LLAMA_FTYPE_MOSTLY_Q4_0},     {"IQ4_NL", LLAMA_FTYPE_MOSTLY_IQ4_NL},
      {"IQ4_XS", LLAMA_FTYPE_MOSTLY_IQ4_XS}, {"Q3_K_L", LLAMA_FTYPE_MOSTLY_Q3_K_L},
      {"Q3_K_M", LLAMA_FTYPE_MOSTLY_Q3_K_M}, {"Q3_K_S", LLAMA_FTYPE_MOSTLY_Q3_K_S},
      {"Q2_K", LLAMA_FTYPE_MOSTLY_Q2_K},
  };
  return kTypes;
}

}  // namespace

std::vector<std::string> quantizationTypes() {
  std::vector<std::string> names;
  for (const auto& [name, type] : fileTypes()) names.push_back(name);
  return names;
}

void quantize(const std::string& source, const std::string& destination, const std::string& type,
              int threads, bool allowRequantize) {
  const auto found = fileTypes().find(type);
  if (found == fileTypes().end()) throw optionError("type", "unknown quantization " + type);
  llama_model_quantize_params params = llama_model_quantize_default_params();
  params.ftype = found->second;
  params.nthread = threads;
  params.allow_requantize = allowRequantize;
  params.max_buf_size = size_t{256} << 20;
  takeEngineError();
  if (llama_model_quantize(source.c_str(), destination.c_str(), &params) != 0) {
    throw modelError(source + " cannot be quantized: " + takeEngineError());
  }
}

}  // namespace llamarunner
