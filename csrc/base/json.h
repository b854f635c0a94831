#pragma once

#include <nlohmann/json.hpp>

namespace llamarunner {

// Ordered, because the order of a schema's properties is the order of the output.
using Json = nlohmann::ordered_json;

}  // namespace llamarunner
