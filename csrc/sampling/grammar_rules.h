#pragma once

#include <llama-grammar.h>

namespace llamarunner {

struct GrammarRules {
  llama_grammar_rules rules;
  uint32_t root = 0;
};

inline bool endsSequence(const llama_grammar_element* element) {
  return element->type == LLAMA_GRETYPE_END || element->type == LLAMA_GRETYPE_ALT;
}

// Reads GBNF with the engine's parser. Throws std::exception with the reason if it is malformed,
// left-recursive or too large.
GrammarRules parseGrammar(const llama_vocab* vocab, const std::string& text);

}  // namespace llamarunner
