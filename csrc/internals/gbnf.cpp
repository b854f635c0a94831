#include "internals/gbnf.h"

#include <llama-grammar.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <stdexcept>

namespace llamarunner {
namespace {

// The engine reads any larger bound as no bound.
constexpr size_t kMostRepetitions = 2000;
constexpr size_t kMostElements = 2'000'000;
constexpr size_t kLongestName = 256;

bool isNameCharacter(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '-';
}

// Where the literal, class, token, name or comment that starts at `at` ends.
size_t itemEnd(const std::string& text, size_t at) {
  const char first = text[at++];
  if (first == '#') return text.find_first_of("\r\n", at);
  if (first == '<') return std::min(text.find('>', at), text.size()) + 1;
  if (first == '"' || first == '[') {
    while (at < text.size() && text[at] != (first == '[' ? ']' : '"'))
      at += text[at] == '\\' ? 2 : 1;
    return at + 1;
  }
  while (isNameCharacter(first) && isNameCharacter(text[at])) ++at;
  return at;
}

// The parser writes every repetition out, so a short text could fill the memory.
void checkExpandedSize(const std::string& text) {
  size_t total = 0;
  size_t item = 0;  // the size of what a repetition here would copy
  size_t count = 0;
  bool inBraces = false;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    end = std::min(itemEnd(text, at), text.size());
    const char first = text[at];
    if (first == '#' || std::isspace(static_cast<unsigned char>(first)) != 0) continue;
    if (first == '{') {
      inBraces = true;
      count = 1;
    } else if (first == '}' || first == '*' || first == '+' || first == '?') {
      item = (item * (inBraces ? count : 1)) + 1;
      total += item;
      inBraces = false;
    } else if (inBraces) {
      count = std::max<size_t>(count, std::strtoull(&text[at], nullptr, 10));
      if (count > kMostRepetitions) throw std::invalid_argument("has a repetition count over 2000");
    } else if (isNameCharacter(first)) {
      if (end - at > kLongestName) throw std::invalid_argument("has a name over 256 characters");
      item = 1;
    } else {
      item = end - at;
    }
    if (total > kMostElements)
      throw std::invalid_argument("is too large once repeats are expanded");
  }
}

const char* skipBlankLines(const char* at) {
  for (bool inComment = false; *at != 0; ++at) {
    inComment = (inComment || *at == '#') && *at != '\n' && *at != '\r';
    if (!inComment && std::string_view(" \t\r\n").find(*at) == std::string_view::npos) break;
  }
  return at;
}

static_assert(int{LLAMA_GRETYPE_RULE_REF} == GrammarElement::Reference &&
              int{LLAMA_GRETYPE_CHAR_ANY} == GrammarElement::CharAny &&
              int{LLAMA_GRETYPE_TOKEN_ALT} == GrammarElement::NamedAlt);

bool endsAlternative(const llama_grammar_element* element) {
  return element->type == LLAMA_GRETYPE_END || element->type == LLAMA_GRETYPE_ALT;
}

// The engine's own search misses some left recursion, and takes exponential time.
class LeftRecursionSearch {
 public:
  explicit LeftRecursionSearch(const llama_grammar_parser& parser)
      : parser_(parser), marks_(parser.rules.size()) {}

  // Visits every rule that this one can start with. Returns whether it can match no text.
  bool visit(uint32_t rule, size_t depth = 0) {  // NOLINT(misc-no-recursion)
    constexpr size_t kDeepest = 20'000;
    if (marks_[rule] == Mark::Open) throw std::invalid_argument(describe(rule));
    if (marks_[rule] != Mark::New) return marks_[rule] == Mark::MayBeEmpty;
    if (depth > kDeepest) throw std::invalid_argument("has too long a chain of rules");
    marks_[rule] = Mark::Open;
    bool mayBeEmpty = false;
    bool atStart = true;
    for (const llama_grammar_element& element : parser_.rules[rule]) {
      if (endsAlternative(&element)) {
        mayBeEmpty |= atStart;
        atStart = true;
      } else if (atStart) {
        // `x*` is a rule that ends with itself, which is harmless even if `x` can be empty.
        const bool isReference = element.type == LLAMA_GRETYPE_RULE_REF;
        const bool loops = isReference && element.value == rule && endsAlternative(&element + 1);
        atStart = isReference && !loops && visit(element.value, depth + 1);
      }
    }
    marks_[rule] = mayBeEmpty ? Mark::MayBeEmpty : Mark::NeedsText;
    return mayBeEmpty;
  }

 private:
  enum class Mark : uint8_t { New, Open, MayBeEmpty, NeedsText };

  std::string describe(uint32_t rule) const {
    const auto& names = parser_.symbol_ids;
    const std::string& name = std::find_if(names.begin(), names.end(), [&](const auto& each) {
                                return each.second == rule;
                              })->first;
    // The rule for a group is named after its owner, with an underscore and a number.
    return "has left recursion: the rule '" + name.substr(0, name.find('_')) +
           "' can start with itself";
  }

  const llama_grammar_parser& parser_;
  std::vector<Mark> marks_;
};

}  // namespace

ParsedGrammar parseGrammar(const llama_vocab* vocab, const std::string& text) {
  if (text.find('\0') != std::string::npos) throw std::invalid_argument("holds a NUL character");
  checkExpandedSize(text);
  // Rule by rule, because the engine's `parse` prints its errors to stderr.
  llama_grammar_parser parser(vocab);
  for (const char* at = skipBlankLines(text.c_str()); *at != 0;) at = parser.parse_rule(at);
  for (const auto& [name, id] : parser.symbol_ids) {
    if (id >= parser.rules.size() || parser.rules[id].empty()) {
      throw std::invalid_argument("the rule '" + name + "' is not defined");
    }
  }
  if (!parser.symbol_ids.contains("root")) throw std::invalid_argument("has no 'root' rule");
  LeftRecursionSearch search(parser);
  for (uint32_t rule = 0; rule < parser.rules.size(); ++rule) search.visit(rule);

  ParsedGrammar grammar{.names = parser.symbol_ids};
  for (const llama_grammar_rule& rule : parser.rules) {
    GrammarRule& copy = grammar.rules.emplace_back();
    copy.reserve(rule.size());
    for (const auto [type, value] : rule) {
      copy.push_back({static_cast<GrammarElement::Type>(type), value});
    }
  }
  return grammar;
}

TriggerPattern::TriggerPattern(const std::string& pattern)
    : pattern_(new llama_grammar_trigger_pattern{pattern, std::regex(pattern)}) {}

size_t TriggerPattern::find(const std::string& output) const { return pattern_->find(output); }

}  // namespace llamarunner
