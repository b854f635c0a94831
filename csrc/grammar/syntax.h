// How a reply spells a schema's values: as JSON, or as a template's format for arguments has them.
#pragma once

#include <optional>

#include "grammar/text.h"

namespace llamarunner {

// Every std::string here is GBNF.
struct Syntax {
  struct Quoted {
    std::string open;
    Quoting quoting;
  };

  // Arguments that stand one after another, each with its name, and not in an object.
  struct Tags {
    Quoted key;
    std::string separator;
    std::vector<Quoted> strings;  // each starts right after the key
    // For the values that are no strings. Without an opening, they are written like nested ones.
    std::string valueOpen;
    std::string valueClose;
    // If set, arrays and objects are tags too. In a closing tag, this text stands for the key.
    std::u32string nestedKey;
  };

  static Syntax json();
  static Syntax python();
  static Syntax gemma();

  std::vector<Quoted> strings;
  std::vector<Quoted> keys;  // each takes in the colon, unless `colon` is set
  std::string colon;
  bool takesPythonConstants = false;
  std::optional<Tags> tags;
};

std::u32string charactersOf(std::string_view text);
// A cache key for the syntax.
std::string keyOf(const Syntax& syntax);

}  // namespace llamarunner
