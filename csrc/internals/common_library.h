// The plumbing that we take from llama.cpp's `common` library, which has no stable interface. Its
// chat templates and reply parsers are behind templates/.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/types.h"

namespace llamarunner {

// The library would otherwise start a thread of its own, to print to stderr.
void silenceCommonLibrary();

std::string stripped(const std::string& text);
std::string joined(const std::vector<std::string>& parts, const std::string& between);
std::vector<std::string> splitAt(const std::string& text, const std::string& separator);
void replaceAll(std::string& text, const std::string& from, const std::string& to);
std::optional<Bytes> decodeBase64(const std::string& text);

}  // namespace llamarunner
