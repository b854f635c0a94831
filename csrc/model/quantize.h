#pragma once

#include <string>
#include <vector>

namespace llamarunner {

std::vector<std::string> quantizationTypes();

void quantize(const std::string& source, const std::string& destination, const std::string& type,
              int threads, bool allowRequantize);

}  // namespace llamarunner
