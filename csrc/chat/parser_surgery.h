// The engine describes a template's reply format as a parser, and makes a grammar from that. Its
// handling of schemas skips much, fixes the order of keys, and guesses types differently in each
// format. So it only ever sees stand-ins, and these functions cut them out of its parser.
//
// Where a stand-in was, the grammar then refers to one of our rules (see GrammarSpec), and the
// parser has an empty node whose tag is that rule's name. ChatReply reads on from there.
#pragma once

#include "grammar/syntax.h"
#include "internals/common_library.h"

namespace llamarunner {

std::string standInParameters(size_t tool);
std::string standInAnswer();

// Gives the syntax of arguments, or nothing if the engine does not know how calls are written.
// With `onlyCalls`, the grammar allows no text before them.
std::optional<Syntax> takeOverArguments(common_chat_params& format, size_t tools, bool onlyCalls);
// For a format whose root is all else that a reply may hold, followed by required calls.
void makeCallsOptional(common_chat_params& format);
// Whether a call is JSON with no tag before it, as Llama 3's is.
bool hasBareCalls(const common_chat_params& format);
// An answer may start like a bare call, so the grammar must wait for the name of a tool.
void triggerOnNames(common_chat_params& format, const std::vector<std::string>& names);
// False if the format has no place for a schema.
bool takeOverAnswer(common_chat_params& format);

}  // namespace llamarunner
