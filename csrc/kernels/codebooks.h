// The codebooks of the IQ1, IQ2 and IQ3 types, made from ggml's.
//
// A weight has a 4-bit *code*. Its low three bits come from an entry of the codebook, and its top
// bit from the block. That bit is the weight's sign, or in IQ1 the sign of a small shift.
#pragma once

#include <ggml.h>

#include <cstdint>

namespace llamarunner {

struct Codebook {
  // Four codes in the low nibbles. Where an entry has eight, the rest are in the high nibbles.
  uint32_t entries[2048];
  // By code. IQ1's are eight times too large, which makes them whole numbers.
  int8_t weights[16];
};

const Codebook& codebookOf(ggml_type type);

}  // namespace llamarunner
