#include "grammar/rules.h"

#include <algorithm>

namespace llamarunner {

using Element = GrammarElement;

bool holdsAny(const Element* set, uint32_t low, uint32_t high) {
  if (set->type != Element::CharNot && set->type != Element::NamedNot) {
    bool overlaps = false;
    forEachRange(set, [&](uint32_t first, uint32_t last) {
      overlaps |= std::max(first, low) <= std::min(last, high);
    });
    return overlaps;
  }
  std::vector<std::pair<uint32_t, uint32_t>> excluded;
  forEachRange(set, [&](uint32_t first, uint32_t last) {
    if (last >= low && first <= high) excluded.emplace_back(first, last);
  });
  std::ranges::sort(excluded);
  for (const auto& [first, last] : excluded) {
    if (first > low) break;
    if (last >= high) return false;
    low = std::max(low, last + 1);
  }
  return true;
}

std::map<std::string, uint32_t> GrammarRules::addGbnf(const llama_vocab* vocab,
                                                      const std::string& text) {
  ParsedGrammar parsed = parseGrammar(vocab, text);
  const auto offset = static_cast<uint32_t>(rules.size());
  for (GrammarRule& rule : parsed.rules) {
    for (Element& element : rule) element.value += element.type == Element::Reference ? offset : 0;
    rules.push_back(std::move(rule));
  }
  for (auto& [name, number] : parsed.names) number += offset;
  return std::move(parsed.names);
}

uint32_t GrammarRules::add(GrammarRule rule) {
  rule.push_back({Element::End});
  rules.push_back(std::move(rule));
  return static_cast<uint32_t>(rules.size() - 1);
}

void GrammarRules::index() {
  const auto addRange = [&](uint32_t first, uint32_t last) {
    if (last >= 128) boundaries.insert(boundaries.end(), {first, last + 1});
  };
  for (const GrammarRule& rule : rules) {
    for (const Element& element : rule) {
      if (isCharacterSet(&element)) forEachRange(&element, addRange);
      if (!isTokenSet(&element)) continue;
      forEachRange(&element, [&](uint32_t a, uint32_t b) { namedTokens.emplace_back(a, b); });
    }
  }
  for (const auto& language : languages) {
    for (const auto& state : language->states) {
      for (const auto& edge : state.edges) addRange(edge.first, edge.last);
    }
  }
  for (const Text& text : texts) text.addBoundaries(boundaries);
  std::ranges::sort(boundaries);
  boundaries.erase(std::unique(boundaries.begin(), boundaries.end()), boundaries.end());
  std::ranges::sort(namedTokens);
  uint32_t reach = 0;
  for (auto& [first, last] : namedTokens) reach = last = std::max(reach, last);
}

size_t GrammarRules::bytes() const {
  size_t total = 0;
  for (const GrammarRule& rule : rules) total += 64 + (rule.size() * sizeof(Element));
  for (const Text& text : texts) total += text.bytes();
  for (const auto& language : languages) total += 96 * language->states.size();
  return total;
}

}  // namespace llamarunner
