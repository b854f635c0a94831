#pragma once

#include <string>

#include "base/json.h"
#include "generated/idl.h"

namespace llamarunner {

// A JSON Schema, with the table that llamarunner/_options/schemas compiled it to.
struct CompiledSchema {
  explicit CompiledSchema(const std::string& json);

  Json schema;        // as the caller wrote it
  std::string table;  // JSON, for `addSchemaRules`; empty where only a prompt is wanted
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
