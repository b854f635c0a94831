#include "grammar/syntax.h"

#include "base/utf8.h"

namespace llamarunner {
namespace {

using Escapes = Quoting::Escapes;

void append(const std::u32string& characters, std::string& key) {
  for (const char32_t character : characters) appendCharacter(character, key);
  key += '\0';
}

void append(const std::vector<Syntax::Quoted>& ways, std::string& key) {
  for (const auto& [open, quoting] : ways) {
    key += open + static_cast<char>(quoting.escapes);
    append(quoting.close, key);
    append(quoting.forbidden, key);
    for (const std::u32string& ending : quoting.endings) append(ending, key);
  }
  key += '\0';
}

}  // namespace

std::u32string charactersOf(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) characters += takeCharacter(text);
  return characters;
}

Syntax Syntax::json() {
  const Quoted string{R"("\"")", {U"\"", Escapes::Any}};
  return {.strings = {string}, .keys = {string}, .colon = R"(":")"};
}

Syntax Syntax::python() {
  const std::vector<Quoted> strings{{R"("\"")", {U"\"", Escapes::Python}},
                                    {R"("'")", {U"'", Escapes::Python}}};
  return {.strings = strings, .keys = strings, .colon = R"(":")", .takesPythonConstants = true};
}

Syntax Syntax::gemma() {
  // The template writes keys bare, and the model quotes those that are no identifiers.
  return {.strings = {{R"("<|\"|>")", {U"<|\"|>"}}},
          .keys = {{R"("<|\"|>")", {U"<|\"|>:"}},
                   {R"("\"")", {U"\":"}},
                   {R"("'")", {U"':"}},
                   {R"("")", {U":", Escapes::None, U"{}[],<\"' \n\t"}}}};
}

std::string keyOf(const Syntax& syntax) {
  std::string key = syntax.colon + (syntax.takesPythonConstants ? "p" : "j");
  append(syntax.strings, key);
  append(syntax.keys, key);
  if (const auto& tags = syntax.tags) {
    append(std::vector{tags->key}, key);
    append(tags->strings, key);
    append(tags->nestedKey, key);
    key += tags->separator + '\0' + tags->valueOpen + '\0' + tags->valueClose;
  }
  return key;
}

}  // namespace llamarunner
