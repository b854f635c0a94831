// The generic half of the JSON conversion. generated/idl.cpp adds a specialization for each
// definition.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <type_traits>
#include <variant>

#include "base/json.h"
#include "base/types.h"

namespace llamarunner {
namespace codec {

using Names = std::vector<std::string_view>;

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

template <class Enum>
Names names();

template <class T>
void read(const Json& json, T& value) {
  if constexpr (kIs<T, std::optional>) {
    read(json, value.emplace());
  } else if constexpr (kIs<T, std::vector>) {
    value.clear();
    for (const Json& item : json) read(item, value.emplace_back());
  } else if constexpr (kIs<T, std::variant>) {
    // Every union is a string or an enum, then something that is not.
    if (json.is_string()) {
      read(json, value.template emplace<0>());
    } else {
      read(json, value.template emplace<1>());
    }
  } else if constexpr (std::is_enum_v<T>) {
    const Names all = names<T>();
    value =
        static_cast<T>(std::find(all.begin(), all.end(), json.get<std::string>()) - all.begin());
  } else if constexpr (std::is_same_v<T, JsonText>) {
    value.text = json.dump();
  } else if constexpr (std::is_same_v<T, float>) {
    value = json == "-inf" ? -std::numeric_limits<float>::infinity() : json.get<float>();
  } else {
    json.get_to(value);
  }
}

template <class T>
void readKey(const Json& json, const char* key, T& value) {
  if (const auto found = json.find(key); found != json.end()) read(*found, value);
}

template <class T>
Json write(const T& value) {
  if constexpr (kIs<T, std::vector>) {
    Json items = Json::array();
    for (const auto& item : value) items.push_back(write(item));
    return items;
  } else if constexpr (std::is_enum_v<T>) {
    return std::string(names<T>()[static_cast<size_t>(value)]);
  } else {
    return value;
  }
}

template <class T>
void writeKey(Json& json, const char* key, const T& value) {
  if constexpr (kIs<T, std::optional>) {
    if (value) json[key] = write(*value);
  } else {
    json[key] = write(value);
  }
}

}  // namespace codec

template <class Params>
Params fromJson(std::string_view text) {
  Params params;
  codec::read(Json::parse(text), params);
  return params;
}

template <class Result>
std::string toJson(const Result& result) {
  return codec::write(result).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace llamarunner
