#include "grammar/grammar_compiler.h"

#include "base/error.h"
#include "base/utf8.h"
#include "grammar/compiled_schema.h"
#include "grammar/schema_rules.h"

namespace llamarunner {
namespace {

using Element = GrammarElement;

constexpr size_t kCacheBytes = size_t{16} << 20;
constexpr size_t kLongestReason = 160;

std::map<std::string, uint32_t> addText(const Vocabulary& vocabulary, const std::string& text,
                                        const std::string& path, GrammarRules& rules) {
  try {
    return rules.addGbnf(vocabulary.get(), text);
  } catch (const std::exception& error) {
    const std::string reason = error.what();
    const size_t length = std::min(reason.find_first_of("\r\n"), kLongestReason);
    throw optionError(path, validUtf8(reason.substr(0, length)));
  }
}

GrammarRules build(const Vocabulary& vocabulary, const GrammarSpec& spec) {
  GrammarRules rules;
  rules.schemas = addSchemaRules(spec.tools, spec.toolSyntax, rules);
  std::map<std::string, GrammarRule> schemas;
  for (size_t at = 0; at < spec.tools.size(); ++at)
    schemas[argumentsRule(at)] = {{Element::Reference, rules.schemas[at]}, {Element::End}};
  if (!spec.answer.empty()) {
    // Whatever a format puts after an answer would only cost tokens.
    const uint32_t answer = addSchemaRules({spec.answer}, Syntax::json(), rules)[0];
    schemas[kAnswerRule] = {{Element::Reference, answer}, {Element::Finish}, {Element::End}};
  }
  std::string placeholders;
  for (const auto& [name, rule] : schemas) placeholders += "\n" + name + " ::= \"x\"\n";
  GrammarRule roots;
  for (const std::string& text : spec.texts) {
    const auto names = addText(vocabulary, text + placeholders, spec.path, rules);
    for (const auto& [name, rule] : schemas) rules.rules[names.at(name)] = rule;
    if (!roots.empty()) roots.push_back({Element::Alt});
    roots.push_back({Element::Reference, names.at("root")});
  }
  rules.root = rules.add(std::move(roots));
  rules.index();
  return rules;
}

}  // namespace

GrammarCompiler::GrammarCompiler(const Vocabulary& vocabulary)
    : vocabulary_(vocabulary),
      cache_(kCacheBytes, [](const GrammarRules& rules) { return rules.bytes(); }) {}

Grammar GrammarCompiler::compile(GrammarSpec spec) const {
  std::string key = keyOf(spec.toolSyntax);
  for (const auto& parts : {spec.texts, spec.tools, {spec.answer}}) {
    for (const std::string& part : parts) key += std::to_string(part.size()) + ":" + part;
    key += ';';
  }
  auto rules = cache_.get(key, [&] { return build(vocabulary_, spec); });
  return {vocabulary_, std::move(rules), std::move(spec)};
}

std::optional<Grammar> GrammarCompiler::requestedBy(const ChatOptions& options) const {
  if (options.grammar) return compile({.texts = {*options.grammar}});
  if (!options.jsonSchema) return std::nullopt;
  const CompiledSchema answer(options.jsonSchema->text);
  const std::string root = std::string("root ::= ") + kAnswerRule;
  return compile({.texts = {root}, .answer = answer.table, .path = answerPath(options)});
}

}  // namespace llamarunner
