// The saved-state container. docs/state.md describes its layout, which later releases must keep
// reading.
#pragma once

#include "model/source.h"
#include "schedule/request.h"

namespace llamarunner {

struct StateFile {
  static constexpr std::string_view kSignature{"LRSTATE\0", 8};

  uint64_t modelFingerprint = 0;
  // A hash of all that the engine's bytes depend on, or 0 if that is not known. Unless it matches,
  // only the tokens are used.
  uint64_t cacheLayout = 0;
  Tokens tokens;
  uint32_t cachedTokens = 0;  // how many of them the engine's bytes cover
  Bytes cache;

  Bytes encode() const;
  // Throws a ModelError that says what is wrong.
  static StateFile decode(const Source& source);
};

}  // namespace llamarunner
