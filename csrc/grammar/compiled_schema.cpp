#include "grammar/compiled_schema.h"

namespace llamarunner {

CompiledSchema::CompiledSchema(const std::string& json) : schema(Json::parse(json)) {
  if (!schema.contains("$compiled")) return;
  table = schema.at("$compiled").get<std::string>();
  schema.erase("$compiled");
}

}  // namespace llamarunner
