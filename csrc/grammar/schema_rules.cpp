#include "grammar/schema_rules.h"

#include <algorithm>

#include "base/cancellation.h"
#include "base/json.h"
#include "grammar/pieces.h"

namespace llamarunner {
namespace {

using Element = GrammarElement;
using Escapes = Quoting::Escapes;
using Quoted = Syntax::Quoted;
using LanguagePtr = std::shared_ptr<const Language>;

// The blanks that may stand between the parts of a value, and those after a comma or a colon. A
// model that could write blanks for ever sometimes would.
struct Blanks {
  const char* around;
  const char* afterPunctuation;
};
constexpr Blanks kFixed{R"("")", R"(" ")"};
constexpr const char* kIndentation = R"((" " | "\n"{1,2} [ \t]{0,32})?)";
constexpr const char* kAnyBlanks = R"([ \t\r\n]{0,256})";

std::u32string replaced(std::u32string text, const std::u32string& from, const std::u32string& to) {
  const size_t at = text.find(from);
  return at == std::u32string::npos ? text : text.replace(at, from.size(), to);
}

class SchemaWriter {
 public:
  SchemaWriter(const std::string& table, const Syntax& syntax, Pieces& pieces)
      : table_(Json::parse(table)),
        layout_(table_.at("layout").get<std::string>()),
        syntax_(syntax),
        tags_(syntax.tags.value_or(Syntax::Tags())),
        pieces_(pieces),
        rules_(pieces.rules) {
    const char* loose = layout_ == "free" ? kAnyBlanks : kIndentation;
    const Blanks blanks = layout_ == "fixed" ? kFixed : Blanks{loose, loose};
    blank_ = pieces.gbnf(blanks.around);
    space_ = pieces.gbnf(blanks.afterPunctuation);
    const size_t firstNumber = rules_.rules.size();
    numbers_ = rules_.addGbnf(nullptr, "root ::= \"\"\n" + table_.at("numbers").get<std::string>());
    for (size_t at = firstNumber; at < rules_.rules.size(); ++at) {
      for (Element& element : rules_.rules[at]) element.isJson = true;
    }
    for (const Json& automaton : table_.at("automata")) addLanguage(automaton);
  }

  uint32_t run() {
    const uint32_t root = rules_.add(whole(table_.at("start").get<size_t>()));
    while (!unwritten_.empty()) {
      throwIfCancelled();
      const auto [rule, write] = std::move(unwritten_.back());
      unwritten_.pop_back();
      GrammarRule body = Pieces::joined(write()) + action(Element::End);
      rules_.rules[rule] = std::move(body);
    }
    return root;
  }

 private:
  using Alternatives = std::vector<GrammarRule>;
  // The rule for a member or an item, from its part of the table and the actions around its key.
  using WriteEntry =
      std::function<GrammarRule(const Json&, const GrammarRule&, const GrammarRule&)>;

  const Json& formsOf(size_t value) const { return table_.at("values").at(value); }
  static bool isString(const Json& form) { return form.contains("words") || form.contains("text"); }

  GrammarRule whole(size_t start) {
    if (layout_ == "regex" || layout_ == "choice") return text(formsOf(start).at(0), {});
    if (layout_ == "free") return blank_ + value(start) + blank_;
    if (!syntax_.tags) return value(start);
    Alternatives objects;
    for (const Json& form : formsOf(start)) objects.push_back(tagged(form));
    return pieces_.either(objects);
  }

  // The rule is written later, which keeps the stack shallow however values refer to each other.
  GrammarRule lazily(const std::string& name, std::function<Alternatives()> write) {
    const auto [known, isNew] = written_.try_emplace(name, rules_.rules.size());
    if (isNew) unwritten_.emplace_back(rules_.add({}), std::move(write));
    return action(Element::Reference, known->second);
  }

  GrammarRule value(size_t index) {
    return lazily(std::to_string(index), [this, index] {
      Alternatives alternatives;
      for (const Json& form : formsOf(index))
        alternatives.push_back(nested(form, syntax_.takesPythonConstants));
      return alternatives;
    });
  }

  GrammarRule nested(const Json& form, bool takesPython) {
    if (isString(form)) return quoted(form, syntax_.strings);
    if (form.contains("number"))
      return action(Element::Reference, numbers_.at(form.at("number").get<std::string>()));
    if (form.contains("constant")) {
      const std::string json = form.at("constant");
      const std::map<std::string, std::string> python{
          {"null", "None"}, {"true", "True"}, {"false", "False"}};
      const std::string other = takesPython ? "\" | \"" + python.at(json) : "";
      return pieces_.emit(json) + pieces_.gbnf('"' + json + other + '"');
    }
    const bool isArray = form.contains("array");
    const WriteEntry entry = [&](const Json& each, const GrammarRule& begin,
                                 const GrammarRule& end) {
      const GrammarRule inner = value(each.at("value").get<size_t>());
      if (isArray) return begin + inner + end + blank_;
      const GrammarRule colon =
          syntax_.colon.empty() ? GrammarRule() : blank_ + pieces_.gbnf(syntax_.colon);
      return begin + key(each, syntax_.keys) + end + pieces_.emit(": ") + colon + space_ + inner +
             blank_;
    };
    return literal(isArray ? U"[" : U"{") + blank_ +
           container(form, literal(U",") + space_, entry) + literal(isArray ? U"]" : U"}");
  }

  GrammarRule container(const Json& form, const GrammarRule& separator, const WriteEntry& entry) {
    const bool isArray = form.contains("array");
    // An object's other keys must differ from each other, and from the names that it knows.
    const bool hasScope = isArray ? form.at("unique").get<bool>() : !form.at("others").empty();
    const auto scoped = [&](Element::Type type) { return hasScope ? action(type) : GrammarRule(); };
    const auto checked = [&](const Json& each) {
      return rules_.add(entry(each, scoped(Element::BeginItem), scoped(Element::EndItem)));
    };
    Container made{.least = form.value("least", 0U), .most = form.value("most", UINT32_MAX)};
    made.isOrdered = layout_ == "fixed" && !isArray;
    // An item begins with its comma, so that there is no comma when no new item is left.
    made.separator = rules_.add(pieces_.emit(", ") + scoped(Element::BeginItem) + separator);
    std::vector<std::string> known;
    for (const Json& each : form.at(isArray ? "array" : "object")) {
      isArray ? made.first.push_back(checked({{"value", each}})) : known.push_back(each.dump());
    }
    for (const Json& each : form.at("members")) {
      const auto needs = each.value("needs", Json::array()).get<std::vector<int>>();
      const uint32_t rule =
          isArray ? checked(each) : rules_.add(entry(each, scoped(Element::DropItem), {}));
      made.members.push_back({rule, each.value("required", false), {needs.begin(), needs.end()}});
      if (!isArray) known.push_back(each.at("key").dump());
    }
    for (const Json& each : form.at("others")) made.others.push_back(checked(each));
    rules_.containers.push_back(std::move(made));
    GrammarRule inside = action(Element::Container, rules_.containers.size() - 1);
    if (hasScope) {
      rules_.scopes.push_back(std::move(known));
      inside = action(Element::OpenScope, rules_.scopes.size() - 1) + inside +
               action(Element::CloseScope);
    }
    return pieces_.emit(isArray ? "[" : "{") + inside + pieces_.emit(isArray ? "]" : "}");
  }

  GrammarRule tagged(const Json& form) {
    const bool isArray = form.contains("array");
    const WriteEntry entry = [&](const Json& each, const GrammarRule& begin,
                                 const GrammarRule& end) {
      std::string name = "item";
      if (!isArray && !tags_.nestedKey.empty()) name = each.at("key").get<std::string>();
      const GrammarRule inner = tagValue(each.at("value").get<size_t>(), name);
      const GrammarRule item =
          pieces_.gbnf(tags_.key.open) + literal(U"item" + tags_.key.quoting.close);
      if (isArray) return begin + item + inner + end + blank_;
      return begin + key(each, {tags_.key}) + end + pieces_.emit(": ") + inner + blank_;
    };
    const GrammarRule separator = pieces_.gbnf(tags_.separator);
    Json named = form;
    // A closing tag cannot repeat a key that the schema does not know.
    if (!tags_.nestedKey.empty() && !isArray) named["others"] = Json::array();
    return blank_ + container(named, separator.empty() ? separator : separator + space_, entry);
  }

  // An untyped value between tags is read as a string only if no other allowed type fits.
  GrammarRule tagValue(size_t index, const std::string& name) {
    if (tags_.strings.empty())
      return pieces_.gbnf(tags_.valueOpen) + value(index) + pieces_.gbnf(tags_.valueClose);
    std::vector<Quoted> ways = tags_.strings;
    GrammarRule close = pieces_.gbnf(tags_.valueClose);
    if (!tags_.nestedKey.empty()) {
      ways[0].quoting.close = replaced(ways[0].quoting.close, tags_.nestedKey, charactersOf(name));
      close = literal(ways[0].quoting.close);
    }
    return lazily(std::to_string(index) + " " + name, [this, index, ways, close] {
      const bool mayBeString = std::any_of(formsOf(index).begin(), formsOf(index).end(), isString);
      const GrammarRule blank = mayBeString ? GrammarRule() : blank_;
      const GrammarRule open = pieces_.gbnf(tags_.valueOpen);
      Alternatives alternatives;
      for (const Json& form : formsOf(index)) {
        if (isString(form)) continue;
        // Where a string may stand, `None` and `True` are words.
        alternatives.push_back(open + blank + nested(form, !mayBeString) + blank + close);
        const bool hasTags =
            form.contains("array") || (form.contains("object") && !form.at("members").empty());
        if (hasTags && !tags_.nestedKey.empty())
          alternatives.push_back(open + tagged(form) + close);
      }
      for (const Json& form : formsOf(index)) {
        if (isString(form)) alternatives.push_back(quoted(form, ways));
      }
      return alternatives;
    });
  }

  GrammarRule key(const Json& entry, const std::vector<Quoted>& ways) {
    const Json& key = entry.at("key");
    Alternatives alternatives;
    if (!key.is_string()) {
      for (const Json& form : formsOf(key.get<size_t>()))
        alternatives.push_back(quoted(form, ways));
    } else if (ways[0].quoting.escapes != Escapes::None) {
      // Large schemas use the same keys in many objects.
      const auto [known, isNew] = keys_.try_emplace(key.get<std::string>());
      if (isNew) known->second = quoted({{"words", Json::array({key})}}, ways);
      return known->second;
    } else {
      // A declared key is matched literally, so it may hold the text that closes a key.
      for (const auto& [open, quoting] : ways) {
        const GrammarRule name = literal(charactersOf(key.get<std::string>()) + quoting.close);
        alternatives.push_back(pieces_.gbnf(open) + name + pieces_.emit(key.dump()));
      }
    }
    return pieces_.either(alternatives);
  }

  GrammarRule quoted(const Json& form, const std::vector<Quoted>& ways) {
    Alternatives alternatives;
    for (const auto& [open, quoting] : ways)
      alternatives.push_back(pieces_.gbnf(open) + text(form, quoting));
    return pieces_.emit("\"") + pieces_.either(alternatives) + pieces_.emit("\"");
  }

  GrammarRule text(const Json& form, Quoting quoting) {
    if (form.contains("words")) {
      const auto words = form.at("words").get<std::vector<std::string>>();
      rules_.languages.push_back(std::make_shared<const Language>(Language::of(words)));
    }
    const LanguagePtr language = form.contains("words")
                                     ? rules_.languages.back()
                                     : languages_.at(form.at("text").get<size_t>());
    // With one way to write each, the characters that a key or a pattern forces can be drafted.
    if (layout_ == "fixed" && language->states.size() > 1 && quoting.escapes == Escapes::Any)
      quoting.escapes = Escapes::Needed;
    // If a pattern forbids `\n`, a model would pick `\u` instead, and then escape everything.
    quoting.hasPlainAscii =
        layout_ == "arguments" && form.contains("text") && language->states.size() > 1;
    rules_.texts.emplace_back(language, form.value("least", 0U),
                              form.value("most", Text::kUnbounded), std::move(quoting));
    return action(Element::Text, rules_.texts.size() - 1);
  }

  void addLanguage(const Json& automaton) {
    std::vector<std::vector<int>> sets;
    for (const Json& set : automaton.at("sets")) sets.push_back(set.get<std::vector<int>>());
    Language language;
    for (const Json& state : automaton.at("edges")) {
      auto& edges = language.states.emplace_back().edges;
      const auto pairs = state.get<std::vector<size_t>>();
      for (size_t at = 0; at < pairs.size(); at += 2) {
        const std::vector<int>& set = sets.at(pairs[at]);
        for (size_t end = 1; end < set.size(); end += 2) {
          edges.push_back({static_cast<uint32_t>(set[end - 1]), static_cast<uint32_t>(set[end]),
                           static_cast<uint32_t>(pairs[at + 1])});
        }
      }
    }
    for (const size_t state : automaton.at("accepting").get<std::vector<size_t>>())
      language.states.at(state).accepts = true;
    languages_.push_back(std::make_shared<const Language>(std::move(language)));
    rules_.languages.push_back(languages_.back());
  }

  const Json table_;
  const std::string layout_;
  const Syntax& syntax_;
  const Syntax::Tags tags_;
  Pieces& pieces_;
  GrammarRules& rules_;
  GrammarRule blank_;
  GrammarRule space_;
  std::map<std::string, uint32_t> numbers_;
  std::vector<LanguagePtr> languages_;
  std::map<std::string, uint32_t> written_;
  std::map<std::string, GrammarRule> keys_;
  std::vector<std::pair<uint32_t, std::function<Alternatives()>>> unwritten_;
};

}  // namespace

std::vector<uint32_t> addSchemaRules(const std::vector<std::string>& tables, const Syntax& syntax,
                                     GrammarRules& rules) {
  Pieces pieces(rules);
  std::vector<uint32_t> starts;
  starts.reserve(tables.size());
  for (const std::string& table : tables)
    starts.push_back(SchemaWriter(table, syntax, pieces).run());
  return starts;
}

}  // namespace llamarunner
