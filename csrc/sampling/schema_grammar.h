#pragma once

#include <string>

namespace llamarunner {

// GBNF for a JSON Schema that Python has narrowed to what the engine's converter enforces exactly.
std::string grammarForSchema(const std::string& schemaJson);

// Rewrites a converted schema to allow one layout, that of Python's json.dumps. The output then
// spends no tokens on indentation, and all of its punctuation is forced, so it can be drafted.
std::string withFixedJsonLayout(std::string grammar);

}  // namespace llamarunner
