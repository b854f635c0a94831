// What llama.h does not tell about a model.
#pragma once

#include <llama.h>

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace llamarunner::internals {

// The GGUF's metadata, without its arrays.
std::map<std::string, std::string> metadata(const llama_model* model);
std::vector<ggml_tensor*> weights(const llama_model* model);
std::vector<ggml_tensor*> weights(const llama_adapter_lora* adapter);
// Removes from the adapter each pair of matrices that adds to a plain product, after showing it to
// `take`. Those for the token embedding and for experts stay.
using TakePair = std::function<void(const std::string& weight, const ggml_tensor& down,
                                    const ggml_tensor& up, float factor)>;
void takePlainPairs(llama_adapter_lora* adapter, std::mutex& guard, const TakePair& take);
// The matrix whose rows give the tokens' logits. Null if there is no such thing.
const ggml_tensor* outputMatrix(const llama_model* model);
// The bytes of weights that one token's step reads.
size_t bytesEachToken(const llama_model* model);
std::map<ggml_backend_buffer_type_t, size_t> weightBytes(const llama_model* model);

// What a WordPiece tokenizer does to text first.
struct Normalizer {
  bool lowercases;
  bool stripsAccents;
};

Normalizer normalizer(const llama_vocab* vocab);
llama_token unknownToken(const llama_vocab* vocab);

bool usesGpu(const llama_model* model);
bool isCausal(const llama_model* model);
bool hasLearnedPositions(const llama_model* model);
// Whether the engine sums over a whole batch of texts, so that each is rounded by its place there.
bool sumsAcrossTexts(const llama_model* model);
enum llama_pooling_type ownPooling(const llama_model* model);
// Whether every attention head's key, or value, is a whole number of the type's blocks.
bool headsDivideInto(const llama_model* model, ggml_type type, bool values);
double cacheBytesPerToken(const llama_model* model, ggml_type keys, ggml_type values,
                          bool withSlidingLayers);
// The sizes, for one sequence, of the recurrent layers' states and of the sliding layers' windows.
size_t recurrentStateBytes(const llama_model* model);
size_t windowBytes(const llama_model* model, ggml_type keys, ggml_type values);

}  // namespace llamarunner::internals
