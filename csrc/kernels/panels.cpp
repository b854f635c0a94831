#include "kernels/panels.h"

#include <cstring>
#include <type_traits>

namespace llamarunner {
namespace {

// As types, so that each copy has a known size.
constexpr std::integral_constant<size_t, 4> kWord;
constexpr std::integral_constant<size_t, 2> kHalf;

// Where the parts of one of ggml's blocks are.
struct BlockShape {
  size_t bytes;
  size_t halfBytes;  // of the lone scale, if there is one
  size_t halfAt;
  size_t wordsAt;

  explicit BlockShape(ggml_type type)
      : bytes(ggml_type_size(type)),
        halfBytes(bytes % kWord),
        halfAt(type == GGML_TYPE_Q6_K ? bytes - kHalf : 0),
        wordsAt(halfAt == 0 ? halfBytes : 0) {}
};

// Calls `move(offset in a row, offset in the panel of the first row's, size)` for every piece.
template <typename Move>
void forEachPiece(const Matrix& matrix, const Move& move) {
  const BlockShape shape(matrix.type);
  const size_t rowBytes = matrix.rowBytes();
  for (size_t block = 0; block < rowBytes; block += shape.bytes) {
    if (shape.halfBytes > 0) move(block + shape.halfAt, block * kPanelRows, kHalf);
    for (size_t at = 0; at < shape.bytes - shape.halfBytes; at += kWord) {
      move(block + shape.wordsAt + at, (block + shape.halfBytes + at) * kPanelRows, kWord);
    }
  }
}

}  // namespace

bool hasPanelLayout(ggml_type type) {
  return type == GGML_TYPE_Q8_0 || type == GGML_TYPE_Q4_0 || type == GGML_TYPE_Q4_K ||
         type == GGML_TYPE_Q6_K;
}

void interleavePanel(const Matrix& matrix, const std::byte* rows, int64_t count, std::byte* panel) {
  if (count < kPanelRows) std::memset(panel, 0, matrix.panelBytes());
  const size_t rowBytes = matrix.rowBytes();
  forEachPiece(matrix, [=](size_t inRow, size_t inPanel, auto size) {
    for (int64_t lane = 0; lane < count; ++lane) {
      std::memcpy(panel + inPanel + (lane * size), rows + (lane * rowBytes) + inRow, size);
    }
  });
}

void extractRow(const Matrix& matrix, const std::byte* panels, int64_t row, std::byte* out) {
  const std::byte* panel = panels + (row / kPanelRows * matrix.panelBytes());
  forEachPiece(matrix, [=](size_t inRow, size_t inPanel, auto size) {
    std::memcpy(out + inRow, panel + inPanel + (row % kPanelRows * size), size);
  });
}

}  // namespace llamarunner
