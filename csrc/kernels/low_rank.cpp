#include "kernels/low_rank.h"

#include <cstring>

namespace llamarunner {
namespace {

template <class Value>
void appendPanels(const ggml_tensor& matrix, std::vector<std::byte>& out) {
  const int64_t columns = matrix.ne[0];
  std::vector<Value> row(columns);
  std::vector<Value> panel;
  for (int64_t first = 0; first < matrix.ne[1]; first += kPanelRows) {
    panel.assign(columns * kPanelRows, 0);
    for (int64_t at = first; at < std::min(first + kPanelRows, matrix.ne[1]); ++at) {
      if (matrix.type == (sizeof(Value) == 2 ? GGML_TYPE_F16 : GGML_TYPE_F32)) {
        std::memcpy(row.data(), rowOf<char>(matrix, at), columns * sizeof(Value));
      } else if constexpr (std::is_same_v<Value, float>) {
        ggml_get_type_traits(matrix.type)->to_float(rowOf<char>(matrix, at), row.data(), columns);
      }
      for (int64_t column = 0; column < columns; ++column)
        panel[(column * kPanelRows) + at - first] = row[column];
    }
    const auto bytes = std::as_bytes(std::span(panel));
    out.insert(out.end(), bytes.begin(), bytes.end());
  }
}

}  // namespace

LowRank::LowRank(const ggml_tensor& down, const ggml_tensor& up)
    : inputs(down.ne[0]),
      rank(down.ne[1]),
      outputs(up.ne[1]),
      isHalf(down.type == GGML_TYPE_F16 && up.type == GGML_TYPE_F16) {
  panels.reserve(((GGML_PAD(rank, kPanelRows) * inputs) + (GGML_PAD(outputs, kPanelRows) * rank)) *
                 (isHalf ? sizeof(ggml_fp16_t) : sizeof(float)));
  for (const ggml_tensor* matrix : {&down, &up}) {
    isHalf ? appendPanels<ggml_fp16_t>(*matrix, panels) : appendPanels<float>(*matrix, panels);
  }
}

}  // namespace llamarunner
