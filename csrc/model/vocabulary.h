#pragma once

#include <llama.h>

#include <algorithm>
#include <bitset>
#include <functional>
#include <mutex>
#include <set>
#include <string_view>
#include <unordered_map>

#include "base/content_cache.h"
#include "base/types.h"
#include "generated/idl.h"
#include "model/piece_trie.h"
#include "model/word_piece.h"

namespace llamarunner {

using Prompt = std::variant<std::string, Tokens>;

// An occurrence, in text, of a token that the tokenizer matches as a whole.
struct Marker {
  size_t start;
  size_t end;
  Token token;
  bool isControl;  // otherwise user-defined, which the engine matches even in plain text
  bool isTag;      // such as `<think>`, where other user-defined tokens are runs of spaces
};

// How much work to spend on a text, and whether to remember it.
struct TokenizerEffort {
  // Tokenizing may stop once there are more tokens than this. Those that it gives are right.
  size_t enough = SIZE_MAX;
  bool usesCache = false;
};

// The most text that is counted in full when it is too long for the context.
inline constexpr size_t kQuickToCount = size_t{256} << 10;

// Text to tokens and back, with the checks that the engine leaves out. Thread-safe.
//
// A marker with the *guard*, U+FDD0, after its first character is ordinary text, and tokenizing
// drops the guard. Being part of the text, it survives whatever callers do with a prompt.
class Vocabulary {
 public:
  // `moreEnds` end generation, as well as the tokens that the engine knows to.
  Vocabulary(const llama_vocab* vocab, const Tokens& moreEnds);

  const llama_vocab* get() const { return vocab_; }
  size_t size() const { return pieces_.size(); }
  bool endsGeneration(Token token) const {
    return std::ranges::binary_search(generationEnds_, token);
  }
  bool isControl(Token token) const;
  // The token's bytes, a control token's text included.
  const std::string& piece(Token token) const { return pieces_[token]; }
  // Every token, in the order of its bytes. The first call of each takes a while.
  const Tokens& sortedByPiece() const;
  const PieceTrie& trie() const;
  const Tokens& generationEnds() const { return generationEnds_; }

  // These throw an OptionError at `path`.
  void check(Token token, const std::string& path) const;
  void check(const Tokens& tokens, const std::string& path) const;

  // The markers in the text that have no guard.
  std::vector<Marker> findMarkers(std::string_view text) const;
  // Guards each marker for which `isText` holds. A guard already there is doubled, so it survives.
  std::string guarded(std::string_view text,
                      const std::function<bool(const Marker&)>& isText) const;
  Tokens tokenize(std::string_view text, const TokenizationOptions& options,
                  TokenizerEffort effort = {}) const;
  void addBosAndEos(Tokens& tokens) const;
  // Plain text that follows other text, so without the space that some tokenizers put first.
  Tokens tokenizeContinuation(std::string_view text) const;
  std::string detokenize(const Tokens& tokens, bool renderSpecial) const;

  // The prompt's checked tokens. Throws if there are none, or more than `limit`.
  Tokens promptTokens(const Prompt& prompt, const TokenizationOptions& options, size_t limit,
                      const std::string& path, bool usesCache = false) const;

 private:
  std::optional<Marker> markerAt(std::string_view text, size_t at) const;
  template <class Visit>
  void forEachMarker(std::string_view text, const Visit& visit) const;
  Tokens encode(std::string_view text) const;
  Tokens tokenizePiece(std::string_view text, bool continues, bool usesCache) const;
  bool canCutAt(std::string_view text, size_t at) const;
  size_t pieceLength(std::string_view text) const;
  void appendPlain(std::string_view text, std::vector<size_t> cuts, TokenizerEffort effort,
                   Tokens& tokens) const;

  const llama_vocab* vocab_;
  std::optional<WordPiece> wordPiece_;
  std::vector<std::string> pieces_;
  Tokens generationEnds_;
  mutable std::once_flag isSorted_;
  mutable Tokens sorted_;
  mutable std::once_flag hasTrie_;
  mutable std::optional<PieceTrie> trie_;
  std::unordered_map<std::string_view, Token> markers_;
  std::set<size_t, std::greater<>> markerLengths_;
  std::bitset<256> markerFirstBytes_;
  // A conversation brings all of its earlier messages again with each turn.
  mutable ContentCache<Tokens> cache_;
};

}  // namespace llamarunner
