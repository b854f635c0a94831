#include "grammar/automaton.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace llamarunner {
namespace {

constexpr size_t kWorkPerState = 32;
constexpr size_t kStatesKept = 16'384;
constexpr size_t kStacksKept = 1'000'000;

}  // namespace

GrammarAutomaton::GrammarAutomaton(std::shared_ptr<const GrammarRules> rules, std::string path)
    : table_(std::move(rules), std::move(path)) {
  stateOfReady({});
}

bool GrammarAutomaton::isNamed(Token token) const {
  const auto& named = table_.rules().namedTokens;
  const auto id = static_cast<uint32_t>(token);
  const auto after = std::ranges::upper_bound(named, std::pair(id, UINT32_MAX));
  return after != named.begin() && std::prev(after)->second >= id;
}

void GrammarAutomaton::addToOutlook(Stack stack, Outlook& outlook) {
  const GrammarElement* next = table_.top(stack);
  if (!next) {
    outlook.canEnd = true;
  } else if (isTokenSet(next)) {
    outlook.takesNamedToken = true;
  } else if (table_.isInText(stack)) {
    outlook.isInText = true;
    table_.spend(4);
    for (char32_t code = 0; code < kAscii; ++code) {
      if (!outlook.ascii[code] && table_.textTakes(stack, code)) outlook.ascii.set(code);
    }
  } else {
    std::bitset<kAscii> listed;
    forEachRange(next, [&](uint32_t first, uint32_t last) {
      for (uint32_t code = first; code <= last && code < kAscii; ++code) listed.set(code);
    });
    outlook.ascii |= next->type == GrammarElement::CharNot ? ~listed : listed;
  }
  outlook.takesWideCharacter |= table_.takesAnyIn(stack, kAscii, kLastCharacter);
}

GrammarAutomaton::State GrammarAutomaton::stateOf(Stacks stacks) {
  Stacks ready;
  std::unordered_set<Stack> seen;
  while (!stacks.empty()) {
    const Stack stack = stacks.back();
    stacks.pop_back();
    if (!seen.insert(stack).second) continue;
    if (table_.isReady(stack)) ready.push_back(stack);
    table_.checkCount(ready.size());
    table_.open(stack, stacks);
  }
  return stateOfReady(std::move(ready));
}

GrammarAutomaton::State GrammarAutomaton::stateOfReady(Stacks stacks) {
  std::ranges::sort(stacks);
  const auto [found, isNew] = stateIds_.try_emplace(std::move(stacks), states_.size());
  if (!isNew) return found->second;
  Node& node = states_.emplace_back(Node{&found->first});
  for (const Stack stack : found->first) addToOutlook(stack, node.outlook);
  for (size_t code = 0; code < kAscii; ++code) {
    node.afterAscii[code] = node.outlook.ascii[code] ? kUnknown : kDead;
  }
  storedStacks_ += found->first.size();
  table_.spend(kWorkPerState);
  return found->second;
}

GrammarAutomaton::State GrammarAutomaton::start() {
  Stacks stacks;
  table_.start(table_.rules().root, stacks);
  return stateOf(std::move(stacks));
}

GrammarAutomaton::State GrammarAutomaton::learnCharacter(State state, uint32_t code) {
  const auto learn = [&] {
    table_.spend(stacksOf(state).size() / 4);
    std::vector<StackTable::Step> steps;
    for (const Stack stack : stacksOf(state)) table_.advance(stack, code, steps);
    Stacks advanced(steps.size());
    std::ranges::transform(steps, advanced.begin(), &StackTable::Step::stack);
    return stateOf(std::move(advanced));
  };
  if (code < kAscii) {
    const State next = learn();
    return states_[state].afterAscii[code] = next;
  }
  if (!outlook(state).takesWideCharacter) return kDead;
  const auto& boundaries = table_.rules().boundaries;
  const auto kind = std::ranges::upper_bound(boundaries, code) - boundaries.begin();
  const uint64_t key = (uint64_t{state} << 32U) + kind;
  if (const auto found = afterWide_.find(key); found != afterWide_.end()) return found->second;
  return afterWide_[key] = learn();
}

GrammarAutomaton::State GrammarAutomaton::afterNamedToken(State state, Token token, State other) {
  // All tokens that no rule names share one cached transition, keyed above every character.
  const bool isShared = other == kDead && !isNamed(token);
  const uint64_t key = (uint64_t{state} << 32U) + UINT32_MAX;
  if (const auto found = afterWide_.find(key); isShared && found != afterWide_.end()) {
    return found->second;
  }
  table_.spend(stacksOf(state).size() / 4);
  Stacks stacks;
  for (const Stack stack : stacksOf(state)) table_.advanceByName(stack, token, stacks);
  if (stacks.empty() && !isShared) return other;
  stacks.insert(stacks.end(), stacksOf(other).begin(), stacksOf(other).end());
  const State next = stateOf(std::move(stacks));
  if (isShared) afterWide_[key] = next;
  return next;
}

bool GrammarAutomaton::takesCharacterIn(State state, uint32_t first, uint32_t last) const {
  return outlook(state).takesWideCharacter &&
         std::ranges::any_of(stacksOf(state),
                             [&](Stack stack) { return table_.takesAnyIn(stack, first, last); });
}

bool GrammarAutomaton::isCrowded() const {
  return states_.size() > kStatesKept || storedStacks_ > kStacksKept || table_.isCrowded();
}

void GrammarAutomaton::keepOnly(std::span<Stack> stacks) {
  table_.keepOnly(stacks);
  states_.clear();
  stateIds_.clear();
  afterWide_.clear();
  storedStacks_ = 0;
  stateOfReady({});
}

}  // namespace llamarunner
