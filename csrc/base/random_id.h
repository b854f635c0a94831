#pragma once

#include <string>

#include "os/system.h"

namespace llamarunner {

// Lower-case letters, which templates and JSON pass on unchanged.
inline std::string randomId(size_t length) {
  std::string id(length, 0);
  fillRandom(id.data(), id.size());
  for (char& letter : id)
    letter = static_cast<char>('a' + (static_cast<unsigned char>(letter) % 26));
  return id;
}

}  // namespace llamarunner
