#include "grammar/readings.h"

#include <algorithm>
#include <cstdio>
#include <unordered_set>

#include "base/json.h"
#include "base/utf8.h"
#include "internals/common_library.h"

namespace llamarunner {
namespace {

using Element = GrammarElement;

// After this many steps, `hasWayOn` gives up and assumes that the text can continue.
constexpr size_t kMostSearchSteps = 2000;

std::string canonicalOf(const Json& value) {  // NOLINT(misc-no-recursion)
  if (value.is_number()) {
    std::array<char, 32> digits{};
    (void)std::snprintf(digits.data(), digits.size(), "%.17g", value.get<double>() + 0.0);
    return value.is_number_integer() && value.dump().size() > 15 ? value.dump() : digits.data();
  }
  if (!value.is_array() && !value.is_object()) return value.dump();
  std::vector<std::string> parts;
  for (auto at = value.begin(); at != value.end(); ++at)
    parts.push_back((value.is_object() ? Json(at.key()).dump() : "") + canonicalOf(*at));
  if (value.is_object()) std::ranges::sort(parts);
  return (value.is_object() ? "{" : "[") + joined(parts, ",") + "]";
}

std::string canonicalOf(const std::string& json) {
  if (json.starts_with('"')) return json;
  const Json value = Json::parse(json, nullptr, false);
  return value.is_discarded() ? json : canonicalOf(value);
}

std::string inJsonString(char32_t character) {
  std::string text;
  appendCharacter(character, text);
  if (character >= ' ' && character != '"' && character != '\\') return text;
  text = Json(text).dump();
  return text.substr(1, text.size() - 2);
}

// Drops a number's trailing zeros, since 1.50 repeats 1.5.
std::string_view withoutSpareZeros(std::string_view item) {
  const size_t point = item.rfind('.');
  if (point == std::string_view::npos || item.find_first_not_of("-0123456789.") < item.size())
    return item;
  const size_t last = item.find_last_not_of('0');
  return item.substr(0, last == point ? point : last + 1);
}

}  // namespace

Readings::Readings(StackTable& table, uint32_t rule, bool transcribes) : transcribes_(transcribes) {
  Stacks stacks;
  table.start(rule, stacks);
  std::vector<Reading> started;
  for (const Stack stack : stacks) started.push_back({stack});
  open(table, std::move(started));
}

Stacks Readings::stacks() const {
  Stacks stacks(readings_.size());
  std::ranges::transform(readings_, stacks.begin(), &Reading::stack);
  return stacks;
}

void Readings::renumber(const Stacks& stacks) {
  for (size_t at = 0; at < readings_.size(); ++at) readings_[at].stack = stacks[at];
}

void Readings::write(std::string_view json, Reading& reading) const {
  if (transcribes_) reading.json += json;
  for (Scope& scope : reading.scopes) {
    if (scope.item) *scope.item += json;
  }
}

// Runs an action element. False if it completes a repeated key or item, which kills the reading.
bool Readings::perform(const GrammarRules& rules, const Element& action, Reading& reading) const {
  if (action.type == Element::Emit) write(rules.emissions[action.value], reading);
  if (action.type == Element::OpenScope) {
    const auto& names = rules.scopes[action.value];
    const Seen seen{{names.begin(), names.end()}, {names.begin(), names.end()}};
    reading.scopes.push_back({std::make_shared<const Seen>(seen)});
  }
  if (action.type == Element::CloseScope) reading.scopes.pop_back();
  if (action.type == Element::BeginItem) reading.scopes.back().item = "";
  if (action.type == Element::DropItem) reading.scopes.back().item.reset();
  if (action.type != Element::EndItem) return true;
  Scope& scope = reading.scopes.back();
  const std::string item = std::exchange(scope.item, std::nullopt).value_or("");
  std::string canonical = canonicalOf(item);
  if (scope.seen->canonical.contains(canonical)) return false;
  Seen seen = *scope.seen;
  seen.written.insert(item);
  seen.canonical.insert(std::move(canonical));
  scope.seen = std::make_shared<const Seen>(std::move(seen));
  return true;
}

// Depth first, so that of two readings that come to the same stack, the preferred one stays.
void Readings::open(StackTable& table, std::vector<Reading> pending) {
  const Stacks present = stacks();
  std::unordered_set<Stack> seen(present.begin(), present.end());
  std::ranges::reverse(pending);
  while (!pending.empty()) {
    Reading reading = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(reading.stack).second) continue;
    Stacks next;
    table.open(reading.stack, next);
    const bool isReady = table.isReady(reading.stack);
    if (!isReady && !perform(table.rules(), *table.top(reading.stack), reading)) continue;
    for (auto stack = next.rbegin(); stack != next.rend(); ++stack)
      pending.emplace_back(reading).stack = *stack;
    if (isReady) readings_.push_back(std::move(reading));
    table.checkCount(readings_.size());
  }
}

Readings Readings::after(StackTable& table, char32_t code) const {
  std::vector<Reading> advanced;
  std::vector<StackTable::Step> steps;
  for (const Reading& reading : readings_) {
    steps.clear();
    table.advance(reading.stack, code, steps);
    for (const auto& [stack, character] : steps) {
      advanced.emplace_back(reading).stack = stack;
      if (character) write(inJsonString(*character), advanced.back());
    }
  }
  Readings next;
  next.transcribes_ = transcribes_;
  next.open(table, std::move(advanced));
  return next;
}

void Readings::addAfterName(StackTable& table, const Readings& before, Token token) {
  std::vector<Reading> advanced;
  for (const Reading& reading : before.readings_) {
    Stacks stacks;
    table.advanceByName(reading.stack, token, stacks);
    for (const Stack stack : stacks) advanced.emplace_back(reading).stack = stack;
  }
  open(table, std::move(advanced));
}

bool Readings::mayRepeat(const Reading& reading) {
  return std::ranges::any_of(reading.scopes, [](const Scope& scope) {
    return scope.item && scope.seen->hasStart(withoutSpareZeros(*scope.item));
  });
}

bool Readings::couldRepeatWith(std::string_view text) const {
  for (const Reading& reading : readings_) {
    for (const Scope& scope : reading.scopes) {
      if (scope.item && scope.seen->hasStart(*scope.item + std::string(text))) return true;
    }
  }
  return false;
}

bool Readings::hasWayOn(GrammarAutomaton& automaton, Range next) const {
  size_t steps = 0;
  return findWayOn(automaton, next, steps);
}

// NOLINTNEXTLINE(misc-no-recursion)
bool Readings::findWayOn(GrammarAutomaton& automaton, Range next, size_t& steps) const {
  if (!std::ranges::all_of(readings_, mayRepeat) || ++steps > kMostSearchSteps) return !isEmpty();
  if (isEmpty()) return false;
  const auto outlook = automaton.outlook(automaton.stateOfReady(stacks()));
  // Blanks and escapes are only other ways to write the same, unless nothing else fits.
  std::u32string codes;
  for (char32_t code = 0; code < GrammarAutomaton::kAscii; ++code) {
    if (outlook.ascii[code] && code > ' ' && code != '\\') codes += code;
  }
  // The rules treat all characters between two boundaries alike, so try only a few of each range.
  for (const uint32_t boundary : automaton.table().rules().boundaries) {
    const uint32_t first = std::max({boundary, next.first, uint32_t{GrammarAutomaton::kAscii}});
    if (outlook.takesWideCharacter && first + 2 <= kLastCharacter)
      codes += {first, first + 1, first + 2};
  }
  for (const char32_t code : std::u32string_view(U" \n\\")) {
    const bool changesItem = outlook.isInText && (code != '\\' || !outlook.takesWideCharacter);
    if (outlook.ascii[code] && (codes.empty() || changesItem)) codes += code;
  }
  return std::ranges::any_of(codes, [&](char32_t code) {  // NOLINT(misc-no-recursion)
    if (code < next.first || code > next.second) return false;
    return after(automaton.table(), code).findWayOn(automaton, {0, kLastCharacter}, steps);
  });
}

std::optional<std::string> Readings::finished() const {
  const auto found = std::ranges::find(readings_, StackTable::kEmpty, &Reading::stack);
  return found == readings_.end() ? std::nullopt : std::optional(found->json);
}

std::string Readings::agreed() const {
  std::string_view start = isEmpty() ? std::string_view() : readings_[0].json;
  for (const Reading& reading : readings_)
    start = {start.begin(), std::ranges::mismatch(start, reading.json).in1};
  return std::string(start.substr(0, start.size() - unfinishedTail(start)));
}

void Readings::dropStart(size_t length) {
  for (Reading& reading : readings_) reading.json.erase(0, length);
}

}  // namespace llamarunner
