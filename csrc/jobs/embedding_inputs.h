// The token lists that `embed` and `rerank` give the model. Each fits the context.
#pragma once

#include "model/model.h"

namespace llamarunner {

std::vector<Tokens> embeddingInputs(const Model& model, size_t nCtx, const EmbedOptions& options);
// The most tokens that a text may have besides those that go around it. 0 if none can be embedded.
size_t roomForText(const Model& model, size_t nCtx);
// For each input to `embed`, how many tokens at its start are left out of the pooling.
std::vector<size_t> unpooledTokens(const Model& model, const EmbedOptions& options);
// One for each document, with the query before it.
std::vector<Tokens> rerankInputs(const Model& model, size_t nCtx, const RerankOptions& options);

}  // namespace llamarunner
