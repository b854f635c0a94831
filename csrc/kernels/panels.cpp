#include "kernels/panels.h"

#include <cstring>

#ifdef __x86_64__
#include "kernels/transposing.h"
#endif

namespace llamarunner {

bool hasPanelLayout(ggml_type type) {
  return type == GGML_TYPE_Q8_0 || type == GGML_TYPE_Q4_0 || type == GGML_TYPE_Q4_K ||
         type == GGML_TYPE_Q6_K;
}

#ifdef __x86_64__
void interleave(const Matrix& matrix, const std::byte* rows, std::byte* panels) {
  const BlockShape shape(matrix.type, ggml_type_size(matrix.type));
  const size_t rowBytes = matrix.rowBytes();
  for (int64_t panel = 0; panel < matrix.panelCount(); ++panel) {
    interleaveBlocks(shape, rows + (matrix.firstRowOf(panel) * rowBytes), rowBytes,
                     rowBytes / shape.bytes, panels + (panel * kPanelRows * rowBytes));
  }
}
#else
void interleave(const Matrix& /*matrix*/, const std::byte* /*rows*/, std::byte* /*panels*/) {}
#endif

void extractRow(const Matrix& matrix, const std::byte* panels, int64_t row, std::byte* out) {
  const BlockShape shape(matrix.type, ggml_type_size(matrix.type));
  const int64_t lane = row - matrix.firstRowOf(row / kPanelRows);
  const std::byte* from = panels + (row / kPanelRows * matrix.panelBytes());
  for (const std::byte* end = out + matrix.rowBytes(); out < end; out += shape.bytes) {
    std::memcpy(out + shape.halfAt, from + (lane * shape.halfBytes), shape.halfBytes);
    from += kPanelRows * shape.halfBytes;
    for (size_t at = 0; at < shape.bytes - shape.halfBytes; at += 4, from += kPanelRows * 4) {
      std::memcpy(out + shape.wordsAt + at, from + (lane * 4), 4);
    }
  }
}

}  // namespace llamarunner
