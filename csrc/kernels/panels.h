// How weights lie in memory for our products, on every CPU.
//
// Sixteen rows make a panel. For each of ggml's blocks in turn, a panel holds the first word (four
// bytes) of every row's block, then the next word, and so on, so that each lane of a vector works
// on its own row. A scale that is shorter than a word goes first. This only reorders bytes, except
// that a short last panel is filled with rows of the one before.
#pragma once

#include "kernels/worker.h"

namespace llamarunner {

inline constexpr int64_t kPanelRows = 16;

// Not one of ggml's: three bits a weight, and no scales. See sketch.h.
inline constexpr ggml_type kSketchType = GGML_TYPE_COUNT;

struct Matrix {
  ggml_type type;
  int64_t rows;
  int64_t columns;

  size_t rowBytes() const {
    return type == kSketchType ? columns * 3 / 8 : ggml_row_size(type, columns);
  }
  size_t panelBytes() const { return kPanelRows * rowBytes(); }
  int64_t panelCount() const { return divideUp(rows, kPanelRows); }
  size_t interleavedBytes() const { return panelCount() * panelBytes(); }
  int64_t firstRowOf(int64_t panel) const {
    return (panel + 1) * kPanelRows > rows ? rows - kPanelRows : panel * kPanelRows;
  }
};

// Where the parts of one block are in ggml's layout.
struct BlockShape {
  int64_t columns = 0;  // 0 for a type that has no panels
  size_t bytes = 0;
  bool endsWithScale = false;

  constexpr size_t scaleBytes() const { return bytes % 4; }
  constexpr size_t wordBytes() const { return bytes - scaleBytes(); }
  constexpr size_t scaleAt() const { return endsWithScale ? wordBytes() : 0; }
  constexpr size_t wordsAt() const { return endsWithScale ? 0 : scaleBytes(); }
};

constexpr BlockShape blockShapeOf(ggml_type type) {
  switch (type) {
    case GGML_TYPE_F32: return {32, 128};
    case GGML_TYPE_F16:
    case GGML_TYPE_BF16: return {32, 64};
    case GGML_TYPE_Q8_0: return {32, 34};
    case GGML_TYPE_Q5_1: return {32, 24};
    case GGML_TYPE_Q5_0: return {32, 22};
    case GGML_TYPE_Q4_1: return {32, 20};
    case GGML_TYPE_Q4_0:
    case GGML_TYPE_IQ4_NL: return {32, 18};
    case GGML_TYPE_MXFP4: return {32, 17};
    case GGML_TYPE_NVFP4: return {64, 36};
    case GGML_TYPE_Q6_K: return {256, 210, true};
    case GGML_TYPE_Q5_K: return {256, 176};
    case GGML_TYPE_Q4_K: return {256, 144};
    case GGML_TYPE_IQ4_XS: return {256, 136};
    case GGML_TYPE_Q3_K: return {256, 110, true};
    case GGML_TYPE_Q2_K: return {256, 84, true};
    case GGML_TYPE_IQ3_S: return {256, 110};
    case GGML_TYPE_IQ3_XXS: return {256, 98};
    case GGML_TYPE_IQ2_S: return {256, 82};
    case GGML_TYPE_IQ2_XS: return {256, 74};
    case GGML_TYPE_IQ2_XXS: return {256, 66};
    case GGML_TYPE_IQ1_S: return {256, 50};
    case GGML_TYPE_IQ1_M: return {256, 56, true};
    case kSketchType: return {256, 96};
    default: return {};
  }
}

// Whether the matrix is of whole blocks, and fills a panel. Others can be multiplied only in place.
bool hasPanelLayout(const Matrix& matrix);

// Writes one row of the matrix in ggml's layout.
void extractRow(const Matrix& matrix, const std::byte* panels, int64_t row, std::byte* out);

}  // namespace llamarunner
