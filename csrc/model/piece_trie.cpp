#include "model/piece_trie.h"

#include "base/utf8.h"
#include "model/vocabulary.h"

namespace llamarunner {
namespace {

// Nothing unless the piece is whole characters.
std::u32string wholeCharactersOf(std::string_view piece) {
  std::u32string codes;
  while (!piece.empty()) {
    if (scanCharacter(piece).state != Utf8Character::State::Whole) return {};
    codes += takeCharacter(piece);
  }
  return codes;
}

}  // namespace

PieceTrie::PieceTrie(const Vocabulary& vocabulary) {
  std::u32string last;
  std::vector<size_t> path;  // the nodes of `last`
  const auto climbTo = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) nodes[path.back()].end = nodes.size();
  };
  for (const Token token : vocabulary.sortedByPiece()) {
    const std::string& piece = vocabulary.piece(token);
    std::u32string codes = wholeCharactersOf(piece);
    if (codes.empty() || codes == last || piece.size() > kLongestPiece ||
        vocabulary.isControl(token) || vocabulary.endsGeneration(token)) {
      irregular.push_back(token);
      continue;
    }
    climbTo(std::ranges::mismatch(codes, last).in1 - codes.begin());
    while (path.size() < codes.size()) {
      nodes.push_back({codes[path.size()], static_cast<uint8_t>(path.size()), 0, -1});
      path.push_back(nodes.size() - 1);
    }
    nodes.back().token = token;
    last = std::move(codes);
  }
  climbTo(0);
  nodes.shrink_to_fit();
}

}  // namespace llamarunner
