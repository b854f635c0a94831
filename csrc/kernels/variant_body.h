// Ends each variant_*.cpp: the kernels, over the vector layer that it has included.
#pragma once

#include "kernels/attender.h"
#include "kernels/block_formats.h"
#include "kernels/codebook_formats.h"
#include "kernels/convolver.h"
#include "kernels/delta_rule.h"
#include "kernels/float_formats.h"
#include "kernels/gelu.h"
#include "kernels/low_rank_adder.h"
#include "kernels/multiplier.h"
#include "kernels/rounded_tile.h"
#include "kernels/superblock_formats.h"

#define LLAMARUNNER_QUOTE(name) #name
#define LLAMARUNNER_NAME_OF(variant) LLAMARUNNER_QUOTE(variant)

namespace llamarunner::LLAMARUNNER_VARIANT {

template <class Format>
bool takes(const Product& product) {
  const bool isRounded =
      kMultipliesShortsFaster && product.mayRound && product.matrix.type == GGML_TYPE_F16;
  return product.matrix.type == Format::kType && isRounded == std::is_same_v<Format, RoundedF16>;
}

template <class... Formats>
struct Products {
  static size_t inputBytes(const Product& product) {
    return ((takes<Formats>(product) ? Multiplier<Formats>::inputBytes(product) : 0) + ...);
  }

  static void prepareInputs(const Product& product, const Worker& worker, std::byte* inputs) {
    ((takes<Formats>(product) ? Multiplier<Formats>(product).prepareInputs(worker, inputs)
                              : void()),
     ...);
  }

  static void multiply(const Product& product, const std::byte* inputs, const Assignment& work) {
    ((takes<Formats>(product) ? Multiplier<Formats>(product).multiply(inputs, work) : void()), ...);
  }
};

using AllProducts = Products<F32, F16, RoundedF16, BF16, Q8_0, Q5_1, Q5_0, Q4_1, Q4_0, IQ4_NL,
                             MXFP4, NVFP4, Q6_K, Q5_K, Q4_K, IQ4_XS, Q3_K, Q2_K, IQ3_S, IQ3_XXS,
                             IQ2_S, IQ2_XS, IQ2_XXS, IQ1_S, IQ1_M, SketchFormat>;

inline void computeAttention(const Attention& attention, const Worker& worker) {
  Attender(attention, worker).run();
}

// NOLINTNEXTLINE(misc-definitions-in-headers): each variant has a namespace of its own
const Variant kVariant{LLAMARUNNER_NAME_OF(LLAMARUNNER_VARIANT),
                       interleave,
                       kStripPanels,
                       AllProducts::inputBytes,
                       AllProducts::prepareInputs,
                       AllProducts::multiply,
                       addLowRank,
                       computeGelu,
                       computeAttention,
                       computeConvolution,
                       computeDeltaRule};

}  // namespace llamarunner::LLAMARUNNER_VARIANT
