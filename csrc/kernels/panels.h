// How quantized weights lie in memory for our products.
//
// Sixteen rows make a panel. For each of ggml's blocks in turn, a panel holds the first four bytes
// of every row's block, then the next four, and so on, so that each lane of a vector works on its
// own row. A block's lone 16-bit scale goes first. It is only a reordering: nothing grows, but that
// the last panel may repeat rows of the one before.
#pragma once

#include <ggml.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace llamarunner {

inline constexpr int64_t kPanelRows = 16;

struct Matrix {
  ggml_type type;
  int64_t rows;  // a panel's worth at least
  int64_t columns;

  size_t rowBytes() const { return ggml_row_size(type, columns); }
  size_t panelBytes() const { return kPanelRows * rowBytes(); }
  int64_t panelCount() const { return (rows + kPanelRows - 1) / kPanelRows; }
  int64_t firstRowOf(int64_t panel) const {
    return std::min(panel * kPanelRows, rows - kPanelRows);
  }
};

bool hasPanelLayout(ggml_type type);

// Where the parts of one of ggml's blocks are.
struct BlockShape {
  size_t bytes;
  size_t halfBytes;  // of the lone scale, if there is one
  size_t halfAt;
  size_t wordsAt;

  constexpr BlockShape(ggml_type type, size_t size)
      : bytes(size),
        halfBytes(size % 4),
        halfAt(type == GGML_TYPE_Q6_K ? size - halfBytes : 0),
        wordsAt(halfAt == 0 ? halfBytes : 0) {}
};

// Writes all panels from the matrix in ggml's layout. Needs AVX2.
void interleave(const Matrix& matrix, const std::byte* rows, std::byte* panels);

// Writes one row of the matrix in ggml's layout.
void extractRow(const Matrix& matrix, const std::byte* panels, int64_t row, std::byte* out);

}  // namespace llamarunner
