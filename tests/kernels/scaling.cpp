// Rows times a number each, and the products that only look like that.
#include "graphs.h"
#include "hooks/hooks.h"

void checkScaling() {
  const int64_t columns = between(1, 70);
  const int64_t experts = between(2, 9);
  const int64_t tokens = between(2, 9);
  const bool isRepeated = seed % 3 == 0;
  Floats rows = noise((columns + 3) * experts * tokens);
  Floats factors = noise(experts * (isRepeated ? 1 : tokens));
  const auto product = [&](bool isOurs) {
    const auto build = [&](ggml_context* context, ggml_cgraph* graph) {
      ggml_tensor* wide = tensorOf(context, rows, GGML_TYPE_F32, columns + 3, experts, tokens);
      ggml_tensor* result = ggml_mul(
          context,
          ggml_view_3d(context, wide, columns, experts, tokens, wide->nb[1], wide->nb[2], 4),
          tensorOf(context, factors, GGML_TYPE_F32, 1, experts, isRepeated ? 1 : tokens));
      ggml_build_forward_expand(graph, result);
      if (!isOurs) return;
      llamarunner::hooks::claimScalings(*graph);
      require((result->op_params[llamarunner::kIsOurs] == 0) == isRepeated, "wrongly claimed");
    };
    return computeGraph(build, between(1, 5));
  };
  require(product(true) == product(false), "the outputs differ");
}
