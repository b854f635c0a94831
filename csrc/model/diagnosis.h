// Says in a user's words why a file is not a usable GGUF.
#pragma once

#include <string>

#include "base/error.h"
#include "model/source.h"

namespace llamarunner {

// Throws a ModelError that says what the source is, unless it starts like a GGUF.
void requireGguf(const Source& source);

// The error for a GGUF that the engine has just refused.
Error loadFailure(const Source& source);

Error truncation(const Source& source);

}  // namespace llamarunner
