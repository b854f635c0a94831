#pragma once

#include <string>

#include "generated/idl.h"
#include "internals/common_library.h"

namespace llamarunner {

// A JSON Schema, with what the validation gate made of it: see llamarunner/_options/schemas.
struct CompiledSchema {
  explicit CompiledSchema(const std::string& json);

  common_json schema;  // as the caller wrote it
  std::string table;   // JSON, for `addSchemaRules`; empty where only a prompt is wanted
};

inline bool hasConstraint(const ChatOptions& options) {
  return options.grammar || options.jsonSchema;
}

// The option that asks for `options.jsonSchema`, which also carries a regex's or a choice's table.
inline const char* answerPath(const ChatOptions& options) {
  if (options.regex) return "regex";
  return options.choice ? "choice" : "jsonSchema";
}

}  // namespace llamarunner
