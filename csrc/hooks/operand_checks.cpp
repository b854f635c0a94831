// The engine builds graphs from whatever tensors a file has. One that is missing, or of a type that
// no kernel reads, would crash it. So it calls these instead: see cmake/EngineHooks.cmake.
#include <ggml.h>

#include "base/log.h"

namespace {

ggml_tensor* operand(ggml_tensor* tensor) {
  if (!tensor) throw llamarunner::failedCheck("it lacks a tensor that its architecture needs");
  return tensor;
}

// Rows of integers are tables, which can be looked up but not multiplied.
ggml_tensor* weights(ggml_tensor* tensor, bool mayBeTable = false) {
  const ggml_type type = operand(tensor)->type;
  if (type == GGML_TYPE_F32 || ggml_get_type_traits(type)->to_float ||
      (mayBeTable && type == GGML_TYPE_I32)) {
    return tensor;
  }
  throw llamarunner::failedCheck(std::string("the tensor ") + tensor->name + " has the type " +
                                 ggml_type_name(type) + ", which weights cannot have");
}

}  // namespace

extern "C" {

ggml_tensor* checked_ggml_add(ggml_context* graph, ggml_tensor* a, ggml_tensor* b) {
  return ggml_add(graph, operand(a), operand(b));
}

ggml_tensor* checked_ggml_mul(ggml_context* graph, ggml_tensor* a, ggml_tensor* b) {
  return ggml_mul(graph, operand(a), operand(b));
}

ggml_tensor* checked_ggml_mul_mat(ggml_context* graph, ggml_tensor* a, ggml_tensor* b) {
  return ggml_mul_mat(graph, weights(a), operand(b));
}

ggml_tensor* checked_ggml_mul_mat_id(ggml_context* graph, ggml_tensor* a, ggml_tensor* b,
                                     ggml_tensor* ids) {
  return ggml_mul_mat_id(graph, weights(a), operand(b), ids);
}

ggml_tensor* checked_ggml_get_rows(ggml_context* graph, ggml_tensor* a, ggml_tensor* rows) {
  return ggml_get_rows(graph, weights(a, true), operand(rows));
}

ggml_tensor* checked_ggml_conv_2d(ggml_context* graph, ggml_tensor* kernel, ggml_tensor* data,
                                  int s0, int s1, int p0, int p1, int d0, int d1) {
  return ggml_conv_2d(graph, weights(kernel), data, s0, s1, p0, p1, d0, d1);
}
}
