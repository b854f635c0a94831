// Runs seeded random graphs with our kernels, and on ggml's reference path.
// Usage: agreement products|adapters|encoders|attention|recurrence|scaling|sketch|stages TYPE SEEDS
#include <string>

#include "graphs.h"
#include "kernels/variant.h"
#include "ops/attention_op.h"
#include "ops/encoder_ops.h"
#include "ops/recurrent_ops.h"
#include "ops/scaling_op.h"
#include "ops/weight_ops.h"

// In place of variant.cpp, so that only the variant under test is compiled.
const llamarunner::Variant* llamarunner::chosenVariant() { return &TESTED_VARIANT::kVariant; }

int main(int count, char** arguments) {
  const std::vector<std::string> words(arguments, arguments + count);
  ggml_cpu_init();
  ggml_backend_buffer_type_t ourType = llamarunner::weightBufferType(nullptr);
  ggml_backend_cpu_get_extra_buffer_types() = {
      ourType, llamarunner::attentionHook(nullptr), llamarunner::recurrenceHook(nullptr),
      llamarunner::scalingHook(nullptr), llamarunner::geluHook(nullptr)};
  for (int number = 0; number < GGML_TYPE_COUNT; ++number) {
    const auto type = static_cast<ggml_type>(number);
    if (!ggml_type_name(type) || ggml_type_name(type) != words[2]) continue;
    for (; seed < std::stoul(words[3]); ++seed) {
      rng.seed(seed);
      if (words[1] == "products") checkProducts(type, ourType);
      if (words[1] == "adapters") checkAdapters(type);
      if (words[1] == "encoders") checkEncoderOps();
      if (words[1] == "attention") checkAttention(type);
      if (words[1] == "recurrence") checkRecurrence();
      if (words[1] == "scaling") checkScaling();
      if (words[1] == "sketch") checkSketch(type);
      if (words[1] == "stages") checkStages(type);
    }
  }
  std::printf("%u agreed\n", seed);
}
