#include "jobs/embedding_inputs.h"

#include "base/error.h"

namespace llamarunner {
namespace {

struct InputLimit {
  size_t tokens;
  bool truncates;
  bool cutsStart;
};

InputLimit inputLimit(const Model& model, size_t nCtx, bool truncates) {
  if (llama_model_is_diffusion(model.get()) ||
      (llama_model_has_encoder(model.get()) && llama_model_has_decoder(model.get()))) {
    throw modelError("encoder-decoder and diffusion models are not supported");
  }
  const auto trained = static_cast<uint32_t>(llama_model_n_ctx_train(model.get()));
  const size_t most = std::min(nCtx, model.published().maxTokens);
  return {trained > 0 ? std::min<size_t>(most, trained) : most, truncates,
          truncates && model.published().cutsStart};
}

Tokens plainTokens(const Vocabulary& vocabulary, const std::string& text, size_t enough) {
  return vocabulary.tokenize(text, {.addBosAndEos = false, .parseSpecilControlTokens = false},
                             {.enough = enough});
}

// The tokens that go around an input.
struct Frame {
  Tokens before;
  Tokens after;
  std::string lead;  // goes before a text, and is tokenized with it

  // `isExact` is false if the input may have more tokens than were counted.
  Tokens around(Tokens input, const InputLimit& limit, const std::string& path,
                bool isExact = true) const {
    const size_t fixed = before.size() + after.size();
    if (fixed + input.size() > limit.tokens) {
      if (!limit.truncates || fixed >= limit.tokens)
        throw overflowError(path, fixed + input.size(), limit.tokens, isExact);
      if (limit.cutsStart)
        input.erase(input.begin(), input.end() - static_cast<ptrdiff_t>(limit.tokens - fixed));
      input.resize(limit.tokens - fixed);
    }
    input.insert(input.begin(), before.begin(), before.end());
    input.insert(input.end(), after.begin(), after.end());
    if (input.empty()) throw optionError(path, "is empty");
    return input;
  }

  Tokens aroundText(const Vocabulary& vocabulary, const std::string& text, const InputLimit& limit,
                    const std::string& path) const {
    const bool countsAll = limit.cutsStart || (!limit.truncates && text.size() <= kQuickToCount);
    const size_t enough = countsAll ? SIZE_MAX : limit.tokens;
    return around(lead.empty() ? plainTokens(vocabulary, text, enough)
                               : plainTokens(vocabulary, lead + text, enough),
                  limit, path, countsAll);
  }
};

Frame ownFrame(const Vocabulary& vocabulary) {
  Frame frame;
  for (const Token token : vocabulary.tokenize("", {})) {
    const bool opens = frame.before.empty() && token == llama_vocab_bos(vocabulary.get());
    (opens ? frame.before : frame.after).push_back(token);
  }
  return frame;
}

// Adds one of the model's prompts. Control tokens count in it, as they do not in the caller's text.
Frame withPrompt(Frame frame, const Model& model, const std::optional<std::string>& asked) {
  const auto& prompts = model.published().prompts;
  const std::string name = asked.value_or(model.published().defaultPromptName);
  if (name.empty()) return frame;
  if (!prompts.contains(name)) {
    std::string known;
    for (const auto& each : prompts) known += (known.empty() ? "" : ", ") + each.first;
    throw optionError("promptName", known.empty() ? "this model has no prompts"
                                                  : "this model's prompts are " + known);
  }
  const std::string& prompt = prompts.at(name);
  size_t plainFrom = 0;
  for (const Marker& marker : model.vocabulary().findMarkers(prompt)) {
    if (marker.isControl) plainFrom = marker.end;
  }
  const Tokens start =
      model.vocabulary().tokenize(prompt.substr(0, plainFrom), {.addBosAndEos = false});
  frame.before.insert(frame.before.end(), start.begin(), start.end());
  frame.lead = prompt.substr(plainFrom);
  return frame;
}

Frame rerankFrame(const Model& model, const Tokens& queryTokens) {
  const Vocabulary& vocabulary = model.vocabulary();
  const auto extend = [](Tokens& tokens, const Tokens& more) {
    tokens.insert(tokens.end(), more.begin(), more.end());
  };
  const char* own = llama_model_chat_template(model.get(), "rerank");
  if (!own) {
    Frame frame = ownFrame(vocabulary);
    extend(frame.before, queryTokens);
    extend(frame.before, frame.after);
    // BERT has one separator between the two texts, and RoBERTa two.
    const Token separator = llama_vocab_sep(vocabulary.get());
    if (llama_vocab_type(vocabulary.get()) != LLAMA_VOCAB_TYPE_WPM &&
        separator != LLAMA_TOKEN_NULL && llama_vocab_get_add_sep(vocabulary.get())) {
      frame.before.push_back(separator);
    }
    return frame;
  }
  const std::string_view pattern = own;
  const size_t queryAt = pattern.find("{query}");
  const size_t documentAt = pattern.find("{document}", queryAt);
  if (documentAt == std::string_view::npos)
    throw modelError("the model's rerank template is not understood");
  const auto part = [&](size_t start, size_t end) {
    return vocabulary.tokenize(pattern.substr(start, end - start), {.addBosAndEos = false});
  };
  Frame frame{part(0, queryAt), part(documentAt + std::size("{document}") - 1, pattern.size()), {}};
  extend(frame.before, queryTokens);
  extend(frame.before, part(queryAt + std::size("{query}") - 1, documentAt));
  return frame;
}

// The engine gives every token segment 0, which ruins a BERT cross-encoder's scores. So our
// converter stores the vocabulary twice, the second time with segment 1's embedding added.
Token secondSegmentOffset(const Model& model) {
  const auto metadata = model.metadata();
  const auto found = metadata.find("llamarunner.second_segment_offset");
  const size_t half = model.vocabulary().size() / 2;
  if (found == metadata.end()) {
    const auto segments = metadata.find("tokenizer.ggml.token_type_count");
    if (metadata.at("general.architecture") != "bert" || segments == metadata.end() ||
        segments->second == "1")
      return 0;
    throw modelError(
        "this GGUF of a BERT reranker cannot tell the query from the document, so it would rank "
        "wrongly; load the model's safetensors, which llamarunner converts with their segments");
  }
  if (found->second != std::to_string(half)) throw modelError("the model's segments are damaged");
  return static_cast<Token>(half);
}

}  // namespace

std::vector<Tokens> embeddingInputs(const Model& model, size_t nCtx, const EmbedOptions& options) {
  if (model.ownPooling() == LLAMA_POOLING_TYPE_RANK) {
    throw modelError("this model is a reranker, so it gives no embeddings; use rerank");
  }
  const Vocabulary& vocabulary = model.vocabulary();
  const InputLimit limit = inputLimit(model, nCtx, options.truncate);
  const Frame frame = withPrompt(ownFrame(vocabulary), model, options.promptName);
  std::vector<Tokens> inputs;
  for (const Prompt& input : options.inputs) {
    const std::string path = itemPath("inputs", inputs.size());
    if (const auto* text = std::get_if<std::string>(&input)) {
      inputs.push_back(frame.aroundText(vocabulary, *text, limit, path));
    } else {
      vocabulary.check(std::get<Tokens>(input), path);
      inputs.push_back(Frame{}.around(std::get<Tokens>(input), limit, path));
    }
  }
  return inputs;
}

size_t roomForText(const Model& model, size_t nCtx) try {
  const size_t limit = inputLimit(model, nCtx, false).tokens;
  const Frame frame = withPrompt(ownFrame(model.vocabulary()), model, std::nullopt);
  const size_t lead = plainTokens(model.vocabulary(), frame.lead, SIZE_MAX).size();
  return limit - std::min(limit, frame.before.size() + lead + frame.after.size());
} catch (const Error&) {
  return 0;
}

std::vector<size_t> unpooledTokens(const Model& model, const EmbedOptions& options) {
  size_t count = 0;
  if (!model.published().poolsPrompt) {
    const Frame own = ownFrame(model.vocabulary());
    const Frame frame = withPrompt(own, model, options.promptName);
    if (frame.before != own.before || !frame.lead.empty())
      count = frame.before.size() + plainTokens(model.vocabulary(), frame.lead, SIZE_MAX).size();
  }
  std::vector<size_t> counts;
  counts.reserve(options.inputs.size());
  for (const Prompt& input : options.inputs)
    counts.push_back(std::holds_alternative<std::string>(input) ? count : 0);
  return counts;
}

std::vector<Tokens> rerankInputs(const Model& model, size_t nCtx, const RerankOptions& options) {
  if (model.ownPooling() != LLAMA_POOLING_TYPE_RANK)
    throw modelError("this model is not a reranker");
  const Vocabulary& vocabulary = model.vocabulary();
  const InputLimit limit = inputLimit(model, nCtx, options.truncate);
  const bool countsAll = options.query.size() <= kQuickToCount;
  const Frame prompt = withPrompt({}, model, std::nullopt);
  Tokens query =
      plainTokens(vocabulary, prompt.lead + options.query, countsAll ? SIZE_MAX : limit.tokens);
  query.insert(query.begin(), prompt.before.begin(), prompt.before.end());
  if (!countsAll && query.size() > limit.tokens) {
    throw overflowError("query", query.size(), limit.tokens, false);
  }
  const Frame frame = rerankFrame(model, query);
  const Token offset = secondSegmentOffset(model);
  std::vector<Tokens> inputs;
  for (const std::string& document : options.documents) {
    const std::string path = itemPath("documents", inputs.size());
    inputs.push_back(frame.aroundText(vocabulary, document, limit, path));
    for (Token& token : std::span(inputs.back()).subspan(frame.before.size())) {
      if (token < offset) token += offset;
    }
  }
  return inputs;
}

}  // namespace llamarunner
