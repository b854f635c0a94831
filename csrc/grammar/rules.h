// The rules that the matcher follows: GBNF's, and three kinds that GBNF would need huge rules for.
//
// - A *text* is a string with a pattern and bounds on its length.
// - A *container* is the inside of an array or object. It counts, and takes members in any order.
// - A *scope* remembers a container's keys or items, so that none comes twice.
//
// A schema's rules also say which JSON they stand for, whatever syntax they are written in.
#pragma once

#include <map>

#include "grammar/text.h"
#include "internals/gbnf.h"

namespace llamarunner {

struct Container {
  // A key or an item that may come at most once.
  struct Member {
    uint32_t rule;
    bool isRequired;
    std::vector<uint32_t> needs;  // the other members that must then come too
  };

  std::vector<uint32_t> first;  // the rule for each of the first items
  std::vector<Member> members;
  std::vector<uint32_t> others;  // rules that may come any number of times
  uint32_t separator = 0;
  uint32_t least = 0;
  uint32_t most = UINT32_MAX;
  bool isOrdered = false;  // required members come in their order, and before the others
};

struct GrammarRules {
  // Adds the rules of a GBNF text, and gives their numbers by name. Throws as `parseGrammar` does.
  std::map<std::string, uint32_t> addGbnf(const llama_vocab* vocab, const std::string& text);
  uint32_t add(GrammarRule rule);
  // Builds `boundaries` and `namedTokens`. Call after the last rule is added.
  void index();
  size_t bytes() const;

  std::vector<GrammarRule> rules;
  std::vector<Text> texts;
  std::vector<std::shared_ptr<const Language>> languages;
  std::vector<Container> containers;
  std::vector<std::vector<std::string>> scopes;  // what each has seen before it opens, as JSON
  std::vector<std::string> emissions;
  uint32_t root = 0;
  std::vector<uint32_t> schemas;  // the rule for a value of each

  // Sorted code points. Every rule treats all the characters between two neighbours alike.
  std::vector<uint32_t> boundaries;
  // Sorted ranges of the tokens that rules name. Each end is a running maximum, for binary search.
  std::vector<std::pair<uint32_t, uint32_t>> namedTokens;
};

inline constexpr uint32_t kLastCharacter = 0x10FFFF;

inline bool isTokenSet(const GrammarElement* element) {
  return element->type == GrammarElement::Named || element->type == GrammarElement::NamedNot;
}

inline bool isCharacterSet(const GrammarElement* element) {
  return element->type == GrammarElement::Char || element->type == GrammarElement::CharNot ||
         element->type == GrammarElement::CharAny;
}

// Visits each range of a set of characters or tokens, and returns the element after the set.
template <class Visit>
const GrammarElement* forEachRange(const GrammarElement* at, const Visit& visit) {
  using Element = GrammarElement;
  if (at->type == Element::CharAny) {
    visit(0, kLastCharacter);
    return at + 1;
  }
  do {
    const uint32_t first = at->value;
    const bool isRange =
        at[1].type == Element::CharRangeEnd || at[1].type == Element::NamedRangeEnd;
    visit(first, isRange ? (++at)->value : first);
    ++at;
  } while (at->type == Element::CharAlt || at->type == Element::NamedAlt);
  return at;
}

// Whether the set holds a value from `low` to `high`.
bool holdsAny(const GrammarElement* set, uint32_t low, uint32_t high);

}  // namespace llamarunner
