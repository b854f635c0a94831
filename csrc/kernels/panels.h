// How quantized weights lie in memory for our products.
//
// Sixteen rows make a panel. For each of ggml's blocks in turn, a panel holds the first four bytes
// of every row's block, then the next four, and so on, so that each lane of a vector works on its
// own row. A block's lone 16-bit scale goes first. It is only a reordering: nothing grows but the
// last panel, which is filled up with zeros.
#pragma once

#include <ggml.h>

#include <cstddef>
#include <cstdint>

namespace llamarunner {

inline constexpr int64_t kPanelRows = 16;

struct Matrix {
  ggml_type type;
  int64_t rows;
  int64_t columns;

  size_t rowBytes() const { return ggml_row_size(type, columns); }
  size_t panelBytes() const { return kPanelRows * rowBytes(); }
  int64_t panelCount() const { return (rows + kPanelRows - 1) / kPanelRows; }
};

bool hasPanelLayout(ggml_type type);

// Writes one panel from `count` rows in ggml's layout, sixteen at most.
void interleavePanel(const Matrix& matrix, const std::byte* rows, int64_t count, std::byte* panel);

// Writes one row of the matrix in ggml's layout.
void extractRow(const Matrix& matrix, const std::byte* panels, int64_t row, std::byte* out);

}  // namespace llamarunner
