#include "sampling/schema_grammar.h"

#include <common.h>
#include <json-schema-to-grammar.h>

#include "base/error.h"

namespace llamarunner {

std::string grammarForSchema(const std::string& schemaJson) {
  try {
    return withFixedJsonLayout(json_schema_to_grammar(common_json::parse(schemaJson)));
  } catch (const std::exception& error) {
    std::string reason = error.what();
    std::replace(reason.begin(), reason.end(), '\n', ' ');
    throw optionError("jsonSchema", reason);
  }
}

std::string withFixedJsonLayout(std::string grammar) {
  // Inside a literal the quotes would be escaped, so these match only the converter's own text.
  string_replace_all(grammar, R"( "," space)", R"( ", ")");
  string_replace_all(grammar, R"(("," space)", R"((", ")");
  string_replace_all(grammar, R"( ":" space)", R"( ": ")");
  // A later definition replaces an earlier one.
  return grammar + "\nspace ::= \"\"\n";
}

}  // namespace llamarunner
