// llama.cpp's `common` library: chat templates, reply parsers and their grammars. It is written for
// llama.cpp's own programs, and has no stable interface.
//
// chat/ uses its types directly, through this header. It assumes that:
// - a parsed template is constant, so several threads may apply it at once;
// - a reply's parser is a graph of nodes that may be replaced (chat/parser_surgery.cpp), and a
//   parse keeps the nodes of the ways that it gave up (chat/reply.cpp);
// - tool grammars have a rule `tool-call`, which chat/reply_format.cpp rewrites.
#pragma once

#include <chat-peg-parser.h>
#include <chat.h>
#include <json-schema-to-grammar.h>
#include <json.h>
#include <sampling.h>

#include <base64.hpp>

namespace llamarunner {

// The library would otherwise start a thread of its own, to print to stderr.
void silenceCommonLibrary();

}  // namespace llamarunner
