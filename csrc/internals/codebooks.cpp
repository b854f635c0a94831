#include "kernels/codebooks.h"

#define GGML_COMMON_IMPL_CPP
#include <ggml-common.h>

#include <algorithm>
#include <iterator>

namespace llamarunner {
namespace {

// Each byte of a grid is one of at most eight levels, which are numbered as they first appear.
template <class Entry, size_t Size>
Codebook codebookFrom(const Entry (&grid)[Size], bool isShifted) {
  static_assert(Size <= std::size(Codebook{}.entries));
  Codebook book{};
  int8_t levels[8];
  int64_t count = 0;
  for (size_t index = 0; index < Size; ++index) {
    for (size_t at = 0; at < sizeof(Entry); ++at) {
      const auto level = static_cast<int8_t>(grid[index] >> (8 * at));
      const int64_t code = std::find(levels, levels + count, level) - levels;
      if (code == count) {
        GGML_ASSERT(count < std::ssize(levels));
        levels[count++] = level;
        book.weights[code] = static_cast<int8_t>(isShifted ? (8 * level) + 1 : level);
        book.weights[8 + code] = static_cast<int8_t>(isShifted ? (8 * level) - 1 : -level);
      }
      book.entries[index] |= code << ((at % 4 * 8) + (at / 4 * 4));
    }
  }
  return book;
}

template <const auto& Grid, bool IsShifted = false>
const Codebook& madeOnce() {
  static const Codebook kBook = codebookFrom(Grid, IsShifted);
  return kBook;
}

}  // namespace

const Codebook& codebookOf(ggml_type type) {
  switch (type) {
    case GGML_TYPE_IQ3_S: return madeOnce<iq3s_grid>();
    case GGML_TYPE_IQ3_XXS: return madeOnce<iq3xxs_grid>();
    case GGML_TYPE_IQ2_S: return madeOnce<iq2s_grid>();
    case GGML_TYPE_IQ2_XS: return madeOnce<iq2xs_grid>();
    case GGML_TYPE_IQ2_XXS: return madeOnce<iq2xxs_grid>();
    case GGML_TYPE_IQ1_S:
    case GGML_TYPE_IQ1_M: return madeOnce<iq1s_grid, true>();
    default: GGML_ABORT("%s has no codebook", ggml_type_name(type));
  }
}

}  // namespace llamarunner
