#pragma once

#include "base/types.h"

namespace llamarunner {

// Some of a vocabulary's tokens, at a bit each.
class TokenSet {
 public:
  explicit TokenSet(size_t vocabularySize = 0) : words_((vocabularySize + 63) / 64) {}

  bool contains(Token token) const { return ((words_[token >> 6] >> (token & 63)) & 1) != 0; }
  void insert(Token token) { words_[token >> 6] |= uint64_t{1} << (token & 63); }
  void erase(Token token) { words_[token >> 6] &= ~(uint64_t{1} << (token & 63)); }

 private:
  std::vector<uint64_t> words_;
};

}  // namespace llamarunner
