// A dense layer in stages, against the same graph node by node.
#include "graphs.h"
#include "hooks/hooks.h"
#include "ops/stage_plan.h"
#include "ops/weight_ops.h"

void checkStages(ggml_type type) {
  constexpr int64_t kWidth = 256;
  constexpr int64_t kHead = 64;
  const int64_t tokens = seed % 4 == 3 ? between(65, 80) : between(1, 8);
  Floats input = noise(kWidth * tokens);
  Floats gains = noise(kWidth);
  std::vector<int32_t> positions(tokens, 3);
  std::vector<Bytes> weights;
  // One has another type, and so its own copy of the inputs.
  const auto typeOf = [&](size_t index) { return index == 2 ? GGML_TYPE_Q6_K : type; };
  for (size_t at = 0; at < 7; ++at)
    weights.push_back(quantized(typeOf(at), noise(kWidth * kWidth), kWidth));
  const ggml_backend_buffer_ptr host(ggml_backend_cpu_buffer_from_ptr(nullptr, 0));

  const auto build = [&](ggml_context* context, ggml_cgraph* graph) {
    const auto times = [&](size_t index, ggml_tensor* values) {
      ggml_tensor* weight = tensorOf(context, weights[index], typeOf(index), kWidth, kWidth);
      weight->buffer = host.get();
      llamarunner::multiplyInPlace(*weight);
      return ggml_mul_mat(context, weight, values);
    };
    const auto normed = [&](ggml_tensor* values) {
      return ggml_mul(context, ggml_rms_norm(context, values, 1e-5F),
                      tensorOf(context, gains, GGML_TYPE_F32, kWidth));
    };
    const auto turned = [&](ggml_tensor* values) {
      values = ggml_reshape_3d(context, values, kHead, kWidth / kHead, tokens);
      values =
          ggml_rope(context, values, tensorOf(context, positions, GGML_TYPE_I32, tokens), kHead, 0);
      return ggml_reshape_2d(context, values, kWidth, tokens);
    };
    ggml_tensor* residual = tensorOf(context, input, GGML_TYPE_F32, kWidth, tokens);
    ggml_tensor* state = normed(residual);
    ggml_tensor* scores = ggml_mul(context, turned(times(0, state)), turned(times(1, state)));
    // Stages do not know this operation, just as they do not know attention.
    state = ggml_sin(context, ggml_add(context, scores, times(2, state)));
    residual = ggml_add(context, times(3, state), residual);
    state = normed(residual);
    state = ggml_swiglu_split(context, times(4, state), times(5, state));
    ggml_build_forward_expand(graph, ggml_add(context, times(6, state), residual));
    llamarunner::hooks::gatherProducts(*graph);
  };

  llamarunner::StagePlan plan;
  const auto inStages = [&](ggml_cgraph& graph) {
    plan.rewrite(graph, nullptr);
    require(tokens > 8 || plan.start().n_nodes <= 7, "the layer has too many barriers");
    return &plan.start();
  };
  require(computeGraph(build, between(1, 5), inStages) == computeGraph(build, 1),
          "stages changed the result");
}
