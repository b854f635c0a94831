// How pictures and sounds are represented among a sequence's tokens.
//
// The projector turns each into chunks of embeddings, and each embedding has a negative token: bits
// of a hash of its chunk, and three flags. So equal media match in the cache as equal text does.
#pragma once

#include "base/types.h"

namespace llamarunner {

enum MediaFlag : uint8_t {
  kEndsChunk = 1,
  // With M-RoPE a chunk takes fewer positions than it has tokens. The surplus have this flag.
  kTakesNoPosition = 2,
  // The chunk's tokens all attend to each other, so they are computed in one step.
  kIndivisible = 4,
};

inline Token mediaToken(uint32_t hash, uint32_t flags) {
  return static_cast<Token>(0x80000000U | (hash << 3U) | flags);
}

inline bool isMedia(Token token) { return token < 0; }
inline bool hasFlag(Token token, MediaFlag flag) {
  return isMedia(token) && (static_cast<uint32_t>(token) & flag) != 0;
}

// Rounds `length` down so that it cuts no chunk. A partial chunk is never reused: it holds too
// little of the hash, may attend to the rest, and may have no position to be cut at.
inline size_t wholeChunks(const Tokens& tokens, size_t length) {
  while (length > 0 && isMedia(tokens[length - 1]) && !hasFlag(tokens[length - 1], kEndsChunk)) {
    --length;
  }
  return length;
}

// The index after the chunk that holds `index`.
inline size_t chunkEnd(const Tokens& tokens, size_t index) {
  while (!hasFlag(tokens[index], kEndsChunk)) ++index;
  return index + 1;
}

// The model's position for what follows the first `length` tokens.
inline size_t positionAfter(const Tokens& tokens, size_t length) {
  return std::count_if(tokens.data(), tokens.data() + length,
                       [](Token token) { return !hasFlag(token, kTakesNoPosition); });
}

inline Tokens withoutMedia(Tokens tokens) {
  std::erase_if(tokens, isMedia);
  return tokens;
}

}  // namespace llamarunner
