// A vocabulary's pieces as a tree of characters, so that a grammar reads a shared start only once.
#pragma once

#include "base/types.h"

namespace llamarunner {

class Vocabulary;

struct PieceTrie {
  static constexpr size_t kLongestPiece = 32;  // in bytes

  // In depth-first order.
  struct Node {
    uint32_t code : 24;
    uint32_t depth : 8;  // how many characters come before this one
    uint32_t end;        // of the nodes below it
    Token token;         // the one that ends here, or -1
  };

  explicit PieceTrie(const Vocabulary& vocabulary);

  std::vector<Node> nodes;
  // The other tokens: control and end tokens, those that are empty or long or not whole characters,
  // and any that has the text of an earlier one.
  Tokens irregular;
};

}  // namespace llamarunner
