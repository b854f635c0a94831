#include "media/prompt_media.h"

#include <hash/hash.h>

#include <cstring>

#include "base/error.h"
#include "schedule/media_tokens.h"

namespace llamarunner {
namespace {

bool isText(const mtmd_input_chunk* chunk) {
  return mtmd_input_chunk_get_type(chunk) == MTMD_INPUT_CHUNK_TYPE_TEXT;
}

std::vector<const mtmd_input_chunk*> listOf(const mtmd::input_chunks_ptr& chunks) {
  std::vector<const mtmd_input_chunk*> list(mtmd_input_chunks_size(chunks.get()));
  for (size_t index = 0; index < list.size(); ++index) {
    list[index] = mtmd_input_chunks_get(chunks.get(), index);
  }
  return list;
}

std::array<llama_pos, 4> positionOf(const mtmd_input_chunk* chunk, size_t start, size_t index) {
  const auto first = static_cast<llama_pos>(start);
  const mtmd_image_tokens* image = mtmd_input_chunk_get_tokens_image(chunk);
  if (!image) {
    const llama_pos at = first + static_cast<llama_pos>(index);
    return {at, at, at, at};
  }
  const mtmd_decoder_pos at = mtmd_image_tokens_get_decoder_pos(image, first, index);
  return {static_cast<llama_pos>(at.t), static_cast<llama_pos>(at.y), static_cast<llama_pos>(at.x),
          static_cast<llama_pos>(at.z)};
}

}  // namespace

// Some models number a prompt's images, so the engine has to see the ones before.
mtmd::input_chunks_ptr PromptMedia::splitAfterEarlierImages(size_t file,
                                                            const mtmd_bitmap* bitmap) const {
  std::vector<const mtmd_bitmap*> bitmaps;
  for (const File& earlier : std::span(files_).first(file)) {
    if (earlier.contents.isImage() && files_[file].contents.isImage()) {
      bitmaps.push_back(earlier.outline.get());
    }
  }
  bitmaps.push_back(bitmap);
  return projector_->split(bitmaps, files_[file].contents.path());
}

void PromptMedia::append(MediaFile file, Tokens& prompt) {
  mtmd::bitmap_ptr outline = file.outline(projector_->get());
  const File& added =
      files_.emplace_back(File{std::move(file), std::move(outline), chunks_.size()});
  const Bytes& bytes = added.contents.bytes();
  const std::string key = projector_->salt() + hash_sha256_hex(bytes.data(), bytes.size());
  const size_t start = prompt.size();
  size_t earlier = added.contents.isImage() ? imageTokens_ : 0;

  const auto chunks = splitAfterEarlierImages(files_.size() - 1, added.outline.get());
  for (const mtmd_input_chunk* chunk : listOf(chunks)) {
    size_t size = mtmd_input_chunk_get_n_tokens(chunk);
    const size_t skipped = std::min(earlier, size);
    earlier -= skipped;
    if (skipped == size) continue;
    if (!isText(chunk)) {
      appendChunk(chunk, key + std::to_string(chunks_.size()), prompt);
      continue;
    }
    const Token* tokens = mtmd_input_chunk_get_tokens_text(chunk, &size);
    for (const Token token : std::span(tokens, size).subspan(skipped)) {
      if (static_cast<size_t>(token) >= vocabulary_.size()) {
        throw modelError("the projector is another model's: this one lacks its marker tokens");
      }
      prompt.push_back(token);
    }
  }
  if (chunks_.size() == added.firstChunk) {
    throw optionError(added.contents.path(), "is too small for the projector to read");
  }
  if (added.contents.isImage()) imageTokens_ += prompt.size() - start;
}

void PromptMedia::appendChunk(const mtmd_input_chunk* chunk, const std::string& key,
                              Tokens& prompt) {
  const size_t size = mtmd_input_chunk_get_n_tokens(chunk);
  const auto positions = static_cast<size_t>(mtmd_input_chunk_get_n_pos(chunk));
  const bool isIndivisible = mtmd_decode_use_non_causal(projector_->get(), chunk);
  if (isIndivisible && size > stepLimit_) {
    throw optionError(files_.back().contents.path(),
                      "this model reads its " + std::to_string(size) +
                          " tokens in one step, so context.nBatch and nUbatch must be that large",
                      {"context.nBatch", "context.nUbatch"});
  }
  std::array<uint32_t, 8> hash{};
  std::memcpy(hash.data(), hash_sha256(key.data(), key.size()).data(), sizeof(hash));
  for (size_t index = 0; index < size; ++index) {
    const uint32_t flags = (index + 1 == size ? uint32_t{kEndsChunk} : 0U) |
                           (index >= positions ? uint32_t{kTakesNoPosition} : 0U) |
                           (isIndivisible ? uint32_t{kIndivisible} : 0U);
    prompt.push_back(mediaToken(hash.at(index % hash.size()), flags));
  }
  chunks_.push_back({files_.size() - 1, size, nullptr});
}

void PromptMedia::preprocess(size_t number) {
  const size_t file = chunks_.at(number).file;
  const MediaFile& contents = files_[file].contents;
  const auto split = splitAfterEarlierImages(file, contents.decode(projector_->get()).get());
  std::vector<const mtmd_input_chunk*> decoded = listOf(split);
  std::erase_if(decoded, isText);
  // The file's chunks are the last ones, and those before `number` have been read.
  size_t end = file + 1 < files_.size() ? files_[file + 1].firstChunk : chunks_.size();
  for (; end > number; decoded.pop_back()) {
    Chunk& chunk = chunks_[--end];
    if (decoded.empty() || mtmd_input_chunk_get_n_tokens(decoded.back()) != chunk.size) {
      throw optionError(contents.path(), "is damaged: its header states another size");
    }
    chunk.pixels.reset(mtmd_input_chunk_copy(decoded.back()));
  }
}

bool PromptMedia::encode(size_t number, size_t position, const std::function<bool()>& proceed) {
  Chunk& chunk = chunks_.at(number);
  const mtmd::input_chunk_ptr pixels = std::move(chunk.pixels);
  embeddings_ = projector_->encode(pixels.get(), proceed);
  isCausal_ = !mtmd_decode_use_non_causal(projector_->get(), pixels.get());
  positions_.resize(chunk.size);
  for (size_t index = 0; index < chunk.size; ++index) {
    positions_[index] = positionOf(pixels.get(), position, index);
  }
  return !embeddings_.empty();
}

Context::Outcome PromptMedia::feed(Context& context, size_t slot, size_t first, size_t count,
                                   std::function<bool()> interrupt) {
  const size_t width = projector_->embeddingWidth();
  context.clearBatch();
  for (size_t row = first; row < first + count; ++row) {
    context.addEmbedding(slot, std::span(embeddings_).subspan(row * width, width),
                         positions_.at(row).data());
  }
  const auto restore = [](llama_context* changed) { llama_set_causal_attn(changed, true); };
  const std::unique_ptr<llama_context, decltype(restore)> restorer(context.get(), restore);
  llama_set_causal_attn(context.get(), isCausal_);
  return context.process(std::move(interrupt));
}

}  // namespace llamarunner
