// Saved states run to gigabytes. Touching and freeing that much in small pages takes several times
// as long as copying it, and streams or the event loop would wait for that.
#pragma once

#include "base/types.h"
#include "os/memory.h"

namespace llamarunner {

inline void reserveLarge(Bytes& buffer, size_t size) {
  if (size <= buffer.capacity()) return;
  buffer.reserve(size);
  preferHugePages(buffer.data(), size);
}

inline void resizeLarge(Bytes& buffer, size_t size) {
  reserveLarge(buffer, size);
  buffer.resize(size);
}

}  // namespace llamarunner
