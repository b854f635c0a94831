// Builds rules from parts. Until it is added, a rule is a sequence of elements with no end.
#pragma once

#include "grammar/rules.h"

namespace llamarunner {

inline GrammarRule operator+(GrammarRule one, const GrammarRule& other) {
  one.insert(one.end(), other.begin(), other.end());
  return one;
}

inline GrammarRule action(GrammarElement::Type type, size_t value = 0) {
  return {{type, static_cast<uint32_t>(value)}};
}

inline GrammarRule literal(const std::u32string& text) {
  GrammarRule rule;
  for (const char32_t character : text) rule.push_back({GrammarElement::Char, character});
  return rule;
}

// Adds to a grammar, and makes each small piece once, however many schemas use it.
class Pieces {
 public:
  explicit Pieces(GrammarRules& rules) : rules(rules) {}

  GrammarRule gbnf(const std::string& text) {
    if (text.empty() || text == R"("")") return {};
    const auto [known, isNew] = snippets_.try_emplace(text);
    if (isNew) known->second = rules.addGbnf(nullptr, "root ::= " + text + "\n").at("root");
    return action(GrammarElement::Reference, known->second);
  }

  GrammarRule emit(const std::string& json) {
    const auto [known, isNew] = emissions_.try_emplace(json, rules.emissions.size());
    if (isNew) rules.emissions.push_back(json);
    return action(GrammarElement::Emit, known->second);
  }

  GrammarRule either(const std::vector<GrammarRule>& alternatives) {
    if (alternatives.size() == 1) return alternatives[0];
    return action(GrammarElement::Reference, rules.add(joined(alternatives)));
  }

  static GrammarRule joined(const std::vector<GrammarRule>& alternatives) {
    GrammarRule rule;
    for (const GrammarRule& each : alternatives)
      rule = std::move(rule) + each + action(GrammarElement::Alt);
    // With no alternative, a character that no text holds.
    if (rule.empty()) return action(GrammarElement::Char, kLastCharacter + 1);
    rule.pop_back();
    return rule;
  }

  GrammarRules& rules;

 private:
  std::map<std::string, uint32_t> snippets_;
  std::map<std::string, size_t> emissions_;
};

}  // namespace llamarunner
