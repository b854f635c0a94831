// Cuts the stand-ins out of the engine's parser: see rendering.h.
#include <algorithm>

#include "templates/rendering.h"
#include "templates/tag_syntax.h"

namespace llamarunner {
namespace {

using Id = common_peg_parser_id;
using Tags = common_chat_peg_builder;

constexpr std::string_view kKeyStart = "k7305918264x";
// How the engine's pattern for the start of a bare call begins.
constexpr std::string_view kBrace = R"(\{\s*)";

std::string keyOf(size_t tool) { return std::string(kKeyStart) + std::to_string(tool); }

std::optional<size_t> toolOf(const std::string& key) {
  if (!key.starts_with(kKeyStart)) return std::nullopt;
  return std::stoul(key.substr(kKeyStart.size()));
}

class Surgeon {
 public:
  explicit Surgeon(common_chat_params& format)
      : format_(format), parser_(format.parser), parents_(parser_.size(), kUnreached) {
    if (!parser_.empty()) walk();
  }

  std::optional<Syntax> cutArguments(size_t tools) {
    std::optional<Syntax> syntax;
    std::set<size_t> found;
    bool isNamed = false;
    for (const Id id : order_) {
      isNamed |= hasTag(id, Tags::TOOL_NAME);
      const auto* literal = std::get_if<common_peg_literal_parser>(&parser_.get(id));
      const auto tool = toolOf(literal ? literal->literal : firstPropertyOf(id));
      if (!tool) continue;
      // Arguments are read by their tool's schema, so its name has to come first.
      if (!isNamed) return std::nullopt;
      if (!syntax) syntax = literal ? syntaxAround(id, keyOf(*tool)) : Syntax::json();
      if (!syntax) throw unknownShape("how it writes an argument");
      found.insert(*tool);
      literal ? cut(regionAround(id), id, argumentsRule(*tool))
              : cutSchema(id, argumentsRule(*tool));
    }
    if (found.empty() && cutFreeArguments() == tools) return Syntax::json();
    for (const Id id : order_) tidy(id);
    if (syntax && found.size() != tools) throw unknownShape("it leaves out some of the tools");
    return syntax;
  }

  bool cutAnswer() {
    for (const Id id : order_) {
      if (std::holds_alternative<common_peg_schema_parser>(parser_.get(id)))
        cutSchema(id, kAnswerRule);
    }
    return !cuts_.empty();
  }

  void rebuild(bool allowsContent) {
    // Some grammars search for the start of a call themselves, which is also called lazy.
    const bool isLazy = format_.grammar_lazy ||
                        ("\n" + format_.grammar).find("\nroot ::= trigger") != std::string::npos;
    common_peg_arena written = parser_;
    for (const Id id : order_) {
      if (!allowsContent && hasTag(id, Tags::CONTENT)) written.get(id) = common_peg_space_parser{};
    }
    format_.grammar =
        build_grammar([&](const auto& builder) { written.build_grammar(builder, isLazy); });
    std::string grammar;
    // No tool's name holds these brackets.
    const std::string& text = format_.grammar;
    size_t copied = 0;
    for (size_t at = 0; (at = text.find("\"<schema-of-", copied)) != std::string::npos;) {
      const size_t end = text.find(">\"", at);
      if (end == std::string::npos) break;
      const std::string name = text.substr(at + 2, end - at - 2);
      grammar += text.substr(copied, at - copied) +
                 (names_.contains(name) ? name : text.substr(at, end + 2 - at));
      copied = end + 2;
    }
    format_.grammar = grammar + text.substr(copied);
    if (std::ranges::none_of(
            names_, [&](const auto& name) { return grammar.find(name) != std::string::npos; }))
      throw unknownShape("its grammar does not reach a schema");
    for (const Id id : cuts_) parser_.get(id) = common_peg_epsilon_parser{};
  }

 private:
  static constexpr Id kUnreached = COMMON_PEG_INVALID_PARSER_ID;

  // Lists the nodes in reading order. A node with several parents records only the first.
  void walk() {
    std::vector<std::pair<Id, Id>> pending{{parser_.root(), parser_.root()}};
    while (!pending.empty()) {
      const auto [id, parent] = pending.back();
      pending.pop_back();
      if (parents_[id] != kUnreached) continue;
      parents_[id] = parent;
      order_.push_back(id);
      const std::vector<Id> children = childrenOf(parser_, id);
      for (auto child = children.rbegin(); child != children.rend(); ++child)
        pending.emplace_back(*child, id);
      if (std::holds_alternative<common_peg_tag_parser>(parser_.get(id)))
        tagsOf_.emplace(children[0], id);
    }
  }

  bool hasTag(Id id, const char* tag) const {
    const auto* node = std::get_if<common_peg_tag_parser>(&parser_.get(id));
    return node && node->tag == tag;
  }

  std::optional<Id> above(Id id, const char* tag) const {
    while (!hasTag(id, tag) && id != parents_[id]) id = parents_[id];
    return hasTag(id, tag) ? std::optional(id) : std::nullopt;
  }

  std::string firstPropertyOf(Id id) const {
    const auto* schema = std::get_if<common_peg_schema_parser>(&parser_.get(id));
    const auto* object =
        dynamic_cast<const common_chat_schema_object*>(schema ? schema->node : nullptr);
    return object && !object->properties.empty() ? object->properties[0].name : "";
  }

  std::optional<Syntax> syntaxAround(Id key, const std::string& text) {
    if (format_.format == COMMON_CHAT_FORMAT_PEG_GEMMA4) {
      format_.preserved_tokens.emplace_back("<|\"|>");
      return Syntax::gemma();
    }
    const auto argument = above(key, Tags::TOOL_ARG);
    return argument ? tagSyntaxOf(parser_, *argument, text, callEnd()) : std::nullopt;
  }

  std::string callEnd() const {
    for (const Id id : order_) {
      if (!hasTag(id, Tags::TOOL_CLOSE)) continue;
      const auto& inner = parser_.get(childrenOf(parser_, id)[0]);
      if (const auto* literal = std::get_if<common_peg_literal_parser>(&inner))
        return string_strip(literal->literal);
    }
    return "";
  }

  // The node for all the arguments: the tagged one, or else the largest that adds only blanks.
  Id regionAround(Id key) const {
    if (const auto tagged = above(key, Tags::TOOL_ARGS)) return *tagged;
    Id region = above(key, Tags::TOOL_ARG).value_or(key);
    const auto isInside = [&](Id child) { return child == region || isBlank(parser_, child); };
    while (region != parents_[region] &&
           std::ranges::all_of(childrenOf(parser_, parents_[region]), isInside))
      region = parents_[region];
    return region;
  }

  // Inkling's format ignores the schemas, but has a rule for each tool if a call is required.
  size_t cutFreeArguments() {
    size_t count = 0;
    Id spare = 0;
    for (const Id id : order_) {
      const auto call = hasTag(id, Tags::TOOL_ARGS) ? above(id, Tags::TOOL) : std::nullopt;
      const std::string name = "tool-" + std::to_string(count);
      if (!call || !parser_.has_rule(name) || parser_.get_rule(name) != parents_[*call]) continue;
      while (spare < parents_.size() && parents_[spare] != kUnreached) ++spare;
      if (spare < parents_.size()) cut(id, spare++, argumentsRule(count++));
    }
    return count;
  }

  void cutSchema(Id schema, const std::string& name) {
    const auto [first, end] = tagsOf_.equal_range(schema);
    for (auto tag = first; tag != end; ++tag) cut(tag->second, schema, name);
  }

  // An arena cannot grow, so a node of the stand-in serves as the new tag's child.
  void cut(Id region, Id spare, const std::string& name) {
    parser_.get(region) = common_peg_tag_parser{spare, name};
    parser_.get(spare) = common_peg_literal_parser{"<" + name + ">"};
    cuts_.push_back(spare);
    names_.insert(name);
  }

  // The engine demands commas between calls, which MiniMax's models do not write.
  void loosenSeparator(Id id) {
    const auto* repetition = std::get_if<common_peg_repetition_parser>(&parser_.get(id));
    const std::vector<Id> parts =
        repetition ? childrenOf(parser_, repetition->child) : std::vector<Id>();
    if (parts.empty() || !parser_.has_rule("tool-0")) return;
    if (std::ranges::count(childrenOf(parser_, parts.back()), parser_.get_rule("tool-0")) == 0)
      return;
    for (const Id part : parts) {
      const auto* literal = std::get_if<common_peg_literal_parser>(&parser_.get(part));
      if (!literal || string_strip(literal->literal) != ",") continue;
      parser_.get(part) =
          common_peg_chars_parser{R"([, \n])", {{',', ','}, {' ', ' '}, {'\n', '\n'}}, false, 0, 3};
    }
  }

  void tidy(Id id) {
    loosenSeparator(id);
    // A look ahead for Gemma's brace, which the parser no longer gets to see.
    const auto* peek = std::get_if<common_peg_and_parser>(&parser_.get(id));
    const auto* wanted =
        peek ? std::get_if<common_peg_literal_parser>(&parser_.get(peek->child)) : nullptr;
    if (wanted && wanted->literal == "{") parser_.get(id) = common_peg_epsilon_parser{};
    // LFM2's rule for undeclared tools would let a call skip its schema, or name no real tool.
    auto* choice = std::get_if<common_peg_choice_parser>(&parser_.get(id));
    if (choice && parser_.has_rule("tool-undeclared"))
      std::erase(choice->children, parser_.get_rule("tool-undeclared"));
  }

  common_chat_params& format_;
  common_peg_arena& parser_;
  std::vector<Id> parents_;
  std::vector<Id> order_;
  std::multimap<Id, Id> tagsOf_;  // by their child
  std::vector<Id> cuts_;
  std::set<std::string> names_;
};

}  // namespace

std::vector<common_chat_tool> standInTools(const std::vector<std::string>& names) {
  std::vector<common_chat_tool> tools;
  tools.reserve(names.size());
  for (const std::string& name : names) {
    tools.push_back({name, "Does a thing.",
                     R"({"type": "object", "properties": {")" + keyOf(tools.size()) +
                         R"(": {"type": "string", "description": ""}}, "required": []})"});
  }
  return tools;
}

std::optional<Syntax> Rendering::takeOverArguments(size_t tools, bool onlyCalls) {
  if (!hasGrammar()) return std::nullopt;
  Surgeon surgeon(*format_);
  auto syntax = surgeon.cutArguments(tools);
  if (syntax) surgeon.rebuild(!onlyCalls);
  return syntax;
}

void Rendering::makeCallsOptional() {
  common_chat_params& format = *format_;
  constexpr std::string_view kRoot = "\nroot ::= ";
  common_peg_arena before = format.parser;
  if (!std::holds_alternative<common_peg_sequence_parser>(before.get(before.root())))
    throw unknownShape("its root is not a sequence");
  before.set_root(childrenOf(before, before.root()).at(0));
  const std::string text =
      "\n" + build_grammar([&](const auto& builder) { before.build_grammar(builder); });
  const size_t start = text.find(kRoot) + kRoot.size();
  const std::string root = text.substr(start, text.find('\n', start) - start);
  format.grammar.insert(0, "\n");
  format.grammar.insert(format.grammar.find(kRoot) + kRoot.size(), root + " | ");
}

bool Rendering::hasBareCalls() const { return firstTrigger().starts_with(kBrace); }

void Rendering::triggerOnNames(const std::vector<std::string>& names) {
  if (!hasBareCalls()) return;
  auto& triggers = format_->grammar_triggers;
  std::vector<std::string> patterns(names.size());
  std::ranges::transform(names, patterns.begin(), regex_escape);
  // The second trigger, if there is one, is OpenAI's wrapper around the same call.
  const std::string wrapper = triggers.size() > 1 ? R"((?:"type"\s*:\s*"function"\s*,\s*)?)" : "";
  triggers.resize(1);
  triggers[0].value.insert(kBrace.size(), wrapper);
  triggers[0].value += R"(\s*"(?:)" + string_join(patterns, "|") + ")\"";
}

bool Rendering::takeOverAnswer() {
  if (!hasGrammar() || format_->grammar_lazy) return false;
  Surgeon surgeon(*format_);
  if (!surgeon.cutAnswer()) return false;
  surgeon.rebuild(false);
  return true;
}

}  // namespace llamarunner
