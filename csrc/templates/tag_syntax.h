// Learns how a format writes arguments as tags, from the engine's parser for one of them.
#pragma once

#include "grammar/syntax.h"
#include "templates/engine_types.h"

namespace llamarunner {

std::vector<common_peg_parser_id> childrenOf(const common_peg_arena& parser,
                                             common_peg_parser_id id);
// Whether the node matches nothing but blanks.
bool isBlank(const common_peg_arena& parser, common_peg_parser_id id);

// `argument` parses a string argument named `key`. `callEnd` is the tag after the last argument.
std::optional<Syntax> tagSyntaxOf(const common_peg_arena& parser, common_peg_parser_id argument,
                                  const std::string& key, const std::string& callEnd);

}  // namespace llamarunner
