// The operands of a recurrent layer's two costly operations.
#pragma once

#include "kernels/worker.h"

namespace llamarunner {

// Each channel's weighted sum of its last few inputs. Inputs from before the batch are in `past`.
struct Convolution {
  static constexpr int64_t kMostTaps = 8;
  static constexpr int64_t kChannelMultiple = 16;

  const ggml_tensor& out;      // channels, tokens, streams
  const ggml_tensor& weights;  // taps, channels
  const ggml_tensor& past;     // taps less one, channels, streams
  const ggml_tensor& inputs;   // tokens, channels, streams: a transposed view
  const float* oldStates = static_cast<const float*>(past.data);
  float* newStates = nullptr;  // for the next batch's `past`, if not null. May be the same memory

  bool isSupported() const {
    return weights.type == GGML_TYPE_F32 && past.type == GGML_TYPE_F32 &&
           inputs.type == GGML_TYPE_F32 && weights.ne[0] <= kMostTaps &&
           past.ne[0] + 1 == weights.ne[0] && ggml_is_contiguous(&past) &&
           inputs.nb[1] == sizeof(float) && out.ne[0] % kChannelMultiple == 0;
  }
};

// A GGML_OP_GATED_DELTA_NET. Each head has a square state. For each token, the state decays, and
// each of its rows moves towards giving the token's value for its key. The output is what the rows
// then give for its query.
struct DeltaRule {
  static constexpr int64_t kLargestHead = 256;
  static constexpr int64_t kHeadMultiple = 32;

  const ggml_tensor& out;
  const float* oldStates = static_cast<const float*>(out.src[5]->data);  // may be `newStates`
  const ggml_tensor& queries = *out.src[0];
  const ggml_tensor& keys = *out.src[1];
  const ggml_tensor& values = *out.src[2];
  const ggml_tensor& logDecays = *out.src[3];
  const ggml_tensor& rates = *out.src[4];
  int64_t size = values.ne[0];
  int64_t heads = values.ne[1];
  int64_t tokens = values.ne[2];
  int64_t streams = values.ne[3];
  float* newStates = out.data ? static_cast<float*>(out.data) + outputCount() : nullptr;

  // The number of output floats. In `out`, the new states follow them.
  int64_t outputCount() const { return size * heads * tokens * streams; }

  bool isSupported() const {
    const bool keepsOnlyLastState = out.op_params[0] == 1;
    return keepsOnlyLastState && logDecays.ne[0] == 1 && size <= kLargestHead &&
           size % kHeadMultiple == 0 && queries.ne[3] == streams && keys.ne[3] == streams;
  }
};

}  // namespace llamarunner
