// GBNF is llama.cpp's notation for grammars. Its parser reads the text; grammar/ does the matching.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct llama_vocab;
struct llama_grammar_trigger_pattern;

namespace llamarunner {

// A rule is a flat list of these: its alternatives, with `Alt` between them and `End` after them.
struct GrammarElement {
  // A set of characters starts with `Char` or `CharNot`. `CharAlt` adds a member, and
  // `CharRangeEnd` makes the member before it a range. Sets of named tokens are built alike.
  enum Type : uint8_t {
    End,
    Alt,
    Reference,
    Char,
    CharNot,
    CharRangeEnd,
    CharAlt,
    CharAny,
    Named,
    NamedNot,
    NamedRangeEnd,
    NamedAlt,
    // The rest are ours, for schemas: see grammar/rules.h. Only `Text` takes characters.
    Text,
    Container,
    Emit,  // adds to the JSON
    OpenScope,
    CloseScope,
    BeginItem,
    DropItem,
    EndItem,
    Finish,  // nothing may follow
  };

  Type type;
  uint32_t value = 0;   // a code point, a token, or the number of a rule or the like
  bool isJson = false;  // its character goes into the JSON
};

using GrammarRule = std::vector<GrammarElement>;

struct ParsedGrammar {
  std::vector<GrammarRule> rules;
  std::map<std::string, uint32_t> names;  // `root` among them
};

inline bool endsSequence(const GrammarElement* element) {
  return element->type == GrammarElement::End || element->type == GrammarElement::Alt;
}

// Throws std::exception with the reason if the text is malformed, left-recursive or too large.
ParsedGrammar parseGrammar(const llama_vocab* vocab, const std::string& text);

// A regular expression that switches a grammar on when the output matches it.
class TriggerPattern {
 public:
  explicit TriggerPattern(const std::string& pattern);
  // Where the text that the grammar describes starts, or npos.
  size_t find(const std::string& output) const;

 private:
  std::shared_ptr<const llama_grammar_trigger_pattern> pattern_;
};

}  // namespace llamarunner
