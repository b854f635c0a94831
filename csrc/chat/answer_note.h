// Tells a model what a schema's descriptions say.
//
// Small models fill in more fields rightly from a bare list of keys than from the schema itself, or
// from a list with types: they copy whatever values a prompt names, such as null or an enum's
// first.
#pragma once

#include "base/json.h"

namespace llamarunner {

// The note to append to the user's question. Empty if the schema has no description.
std::string answerNote(const Json& schema, bool mayCallFirst);

}  // namespace llamarunner
