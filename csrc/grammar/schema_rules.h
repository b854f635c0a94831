// Makes rules from the table of values that llamarunner/_options/schemas compiles a schema to.
#pragma once

#include "grammar/rules.h"
#include "grammar/syntax.h"

namespace llamarunner {

// Gives the rule for a whole value of each table.
std::vector<uint32_t> addSchemaRules(const std::vector<std::string>& tables, const Syntax& syntax,
                                     GrammarRules& rules);

}  // namespace llamarunner
