// For the engine's BPE tokenizer, which merges a word anew each time that a text has it.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace llamarunner::hooks {

// The lengths of each word's pieces.
using MergedWords = std::unordered_map<std::string, std::vector<uint32_t>>;
// Set for the length of one text. Kept longer, its speed would tell what others have sent.
inline thread_local MergedWords* mergedWords = nullptr;

// Follows one run of the engine's loop over words.
class WordMemo {
 public:
  // If the word is known, appends its pieces to the linked `symbols`. If not, the engine must.
  template <class Symbol>
  bool repeat(const std::string& word, std::vector<Symbol>& symbols, int& last) {
    if (!mergedWords) return false;
    if (unknown_ && mergedWords->size() < kMostWords) {
      std::vector<uint32_t>& lengths = (*mergedWords)[*unknown_];
      for (size_t at = start_; at < symbols.size(); ++at) lengths.push_back(symbols[at].n);
    }
    const auto known = mergedWords->find(word);
    unknown_ = known == mergedWords->end() ? &word : nullptr;
    start_ = symbols.size();
    if (unknown_) return false;
    const char* text = word.data();
    for (const uint32_t length : known->second) {
      if (last >= 0) symbols[last].next = static_cast<int>(symbols.size());
      symbols.push_back({last, -1, text, length});
      last = static_cast<int>(symbols.size()) - 1;
      text += length;
    }
    return true;
  }

 private:
  static constexpr size_t kMostWords = 1 << 16;

  const std::string* unknown_ = nullptr;  // the last word, if the engine has merged it
  size_t start_ = 0;                      // of its symbols
};

}  // namespace llamarunner::hooks
