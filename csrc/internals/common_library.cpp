#include "internals/common_library.h"

#include <common.h>
#include <log.h>

#include <base64.hpp>

namespace llamarunner {

void silenceCommonLibrary() { common_log_set_verbosity_thold(-1); }

std::string stripped(const std::string& text) { return string_strip(text); }

std::string joined(const std::vector<std::string>& parts, const std::string& between) {
  return string_join(parts, between);
}

std::vector<std::string> splitAt(const std::string& text, const std::string& separator) {
  return string_split(text, separator);
}

void replaceAll(std::string& text, const std::string& from, const std::string& to) {
  string_replace_all(text, from, to);
}

std::optional<Bytes> decodeBase64(const std::string& text) {
  Bytes bytes;
  bytes.reserve((text.size() / 4 * 3) + 3);
  try {
    base64::decode(text.begin(), text.end(), std::back_inserter(bytes));
  } catch (const base64_error&) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace llamarunner
