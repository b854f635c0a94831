// For this folder's sources alone. They assume of llama.cpp that:
// - a parsed template is constant;
// - a reply's parser is a graph of nodes that may be replaced (parser_surgery.cpp), and a parse
//   keeps the nodes of the ways that it gave up (reply.cpp);
// - tool grammars have a rule `tool-call`, which rendering.cpp rewrites.
#pragma once

#include <chat-peg-parser.h>
#include <chat.h>
#include <json-schema-to-grammar.h>
#include <sampling.h>

#include "base/error.h"

namespace llamarunner {

std::vector<common_chat_tool> standInTools(const std::vector<std::string>& names);

// For a parser that we cannot edit safely: its grammar would not hold calls to their schemas.
inline Error unknownShape(const std::string& what) {
  return engineError("llama.cpp's parser for this chat template has a shape that we do not know: " +
                     what);
}

}  // namespace llamarunner
