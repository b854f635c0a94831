#include "chat/answer_note.h"

#include <algorithm>
#include <set>
#include <span>

#include "base/cancellation.h"
#include "internals/common_library.h"

// Python's option checks bound a schema's depth, and `kDeepest` that of its references.
// NOLINTBEGIN(misc-no-recursion)
namespace llamarunner {
namespace {

using Schemas = std::vector<const Json*>;

// What the schemas of one value say, with those of its items if it is a list.
struct Described {
  std::vector<std::string> texts;
  std::vector<std::pair<std::string, Schemas>> keys;
  bool isDate = false;
  bool isList = false;
};

class Describer {
 public:
  explicit Describer(const Json& root) : root_(root) {}

  bool foundAny() const { return foundAny_; }

  Described describe(const Schemas& schemas, size_t depth) {
    Described value;
    std::set<const Json*> met;
    for (const Json* schema : schemas) gather(*schema, depth, met, value);
    return value;
  }

  void listKeys(const Described& value, size_t depth, std::string& text) {
    for (const auto& [key, schemas] : value.keys) {
      const Described inner = describe(schemas, depth + 1);
      text += "\n" + std::string(2 * depth, ' ') + "- " + key;
      if (inner.isDate) text += " (date as YYYY-MM-DD)";
      if (!inner.texts.empty()) text += ": " + joined(inner.texts, "; ");
      listKeys(inner, depth + 1, text);
    }
  }

 private:
  static constexpr size_t kDeepest = 64;

  static std::string textAt(const Json& schema, const char* key) {
    return schema.contains(key) && schema.at(key).is_string() ? schema.at(key).get<std::string>()
                                                              : "";
  }

  // Null unless it is a pointer into this schema.
  const Json* targetOf(const std::string& reference) const {
    if (reference != "#" && !reference.starts_with("#/")) return nullptr;
    const Json* target = &root_;
    const std::vector<std::string> steps = splitAt(reference, "/");
    for (std::string step : std::span(steps).subspan(1)) {
      replaceAll(step, "~1", "/");
      replaceAll(step, "~0", "~");
      if (!target->is_object() || !target->contains(step)) return nullptr;
      target = &target->at(step);
    }
    return target;
  }

  void addText(const Json& schema, Described& value) {
    std::string text = stripped(textAt(schema, "description"));
    if (text.empty()) return;
    foundAny_ = true;
    std::ranges::replace(text, '\n', ' ');
    if (schema.contains("const")) text = schema.at("const").dump() + ": " + text;
    if (std::ranges::count(value.texts, text) == 0) value.texts.push_back(std::move(text));
  }

  // Each object's keys are listed only once, so that a recursive type ends.
  void addKeys(const Json& schema, Described& value) {
    if (!schema.contains("properties") || !schema.at("properties").is_object()) return;
    if (!listed_.insert(&schema).second) return;
    const size_t earlier = value.keys.size();
    const Json& properties = schema.at("properties");
    for (auto at = properties.begin(); at != properties.end(); ++at) {
      const auto end = value.keys.begin() + static_cast<ptrdiff_t>(earlier);
      const auto known = std::find_if(value.keys.begin(), end,
                                      [&](const auto& each) { return each.first == at.key(); });
      (known == end ? value.keys.emplace_back(at.key(), Schemas()) : *known).second.push_back(&*at);
    }
  }

  void gather(const Json& schema, size_t depth, std::set<const Json*>& met, Described& value) {
    throwIfCancelled();
    if (depth > kDeepest || !met.insert(&schema).second) return;
    if (schema.is_array()) {
      for (const Json& each : schema) gather(each, depth + 1, met, value);
    }
    if (!schema.is_object()) return;
    addText(schema, value);
    addKeys(schema, value);
    value.isDate |= textAt(schema, "format").ends_with("date");
    value.isList |= textAt(schema, "type") == "array";
    if (const Json* target = targetOf(textAt(schema, "$ref")))
      gather(*target, depth + 1, met, value);
    for (const char* key : {"allOf", "anyOf", "oneOf", "then", "else", "prefixItems", "items",
                            "additionalProperties"}) {
      if (schema.contains(key)) gather(schema.at(key), depth + 1, met, value);
    }
    if (schema.contains("patternProperties") && schema.at("patternProperties").is_object()) {
      for (const Json& each : schema.at("patternProperties")) gather(each, depth + 1, met, value);
    }
  }

  const Json& root_;
  std::set<const Json*> listed_;
  bool foundAny_ = false;
};

}  // namespace

std::string answerNote(const Json& schema, bool mayCallFirst) {
  Describer describer(schema);
  const Described answer = describer.describe({&schema}, 0);
  std::string note = mayCallFirst ? "Once you have what you need, reply with " : "Reply with ";
  if (answer.keys.empty()) {
    note += "JSON.";
  } else {
    note += answer.isList ? "a JSON list of objects that have" : "a JSON object that has";
    note += " these keys:";
  }
  describer.listKeys(answer, 0, note);
  if (!describer.foundAny()) return "";
  return answer.texts.empty() ? note
                              : "About the answer: " + joined(answer.texts, "; ") + "\n" + note;
}

}  // namespace llamarunner
// NOLINTEND(misc-no-recursion)
