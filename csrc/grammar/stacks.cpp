#include "grammar/stacks.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace llamarunner {
namespace {

using Element = GrammarElement;

constexpr size_t kMostReadings = 16'384;
constexpr size_t kMostFrames = 1'000'000;
constexpr size_t kMostWorkPerToken = 4'000'000;

// What a container allows next, after `count` items. `marks` says which members have come.
class Choices {
 public:
  Choices(const Container& container, const std::vector<bool>& marks, uint32_t count)
      : container_(container), marks_(marks), count_(count), owed_(marks.size()) {
    for (size_t at = 0; at < marks.size(); ++at) {
      owed_[at] = owed_[at] || container.members[at].isRequired;
      if (!marks[at]) continue;
      for (const uint32_t other : container.members[at].needs) owed_[other] = true;
    }
    for (size_t at = marks.size(); at-- > 0;) {
      owed_[at] = owed_[at] && !marks[at];
      if (!owed_[at]) continue;
      ++owedCount_;
      if (container.members[at].isRequired) nextRequired_ = at;
    }
  }

  bool mayClose() const { return owedCount_ == 0 && count_ >= container_.least; }
  bool takesOther() const {
    return fits(owedCount_ + 1) && (!container_.isOrdered || owedCount_ == 0);
  }

  bool takesMember(size_t member) const {
    if (marks_[member]) return false;
    if (container_.isOrdered && container_.members[member].isRequired && member != nextRequired_)
      return false;
    size_t more = owedCount_ + static_cast<size_t>(!owed_[member]);
    for (const uint32_t other : container_.members[member].needs) {
      if (!marks_[other] && !owed_[other] && other != member) ++more;
    }
    return fits(more);
  }

 private:
  bool fits(size_t more) const { return count_ + more <= container_.most; }

  const Container& container_;
  const std::vector<bool>& marks_;
  size_t count_;
  std::vector<bool> owed_;
  size_t owedCount_ = 0;
  size_t nextRequired_ = 0;
};

}  // namespace

StackTable::StackTable(std::shared_ptr<const GrammarRules> rules, std::string path)
    : grammar_(std::move(rules)), path_(std::move(path)) {}

void StackTable::spend(size_t work) {
  work_ += work;
  if (work_ > kMostWorkPerToken || frames_.size() > kMostFrames) {
    throw optionError(path_, "is too ambiguous: the output has too many readings to follow");
  }
}

void StackTable::checkCount(size_t readings) {
  if (readings > kMostReadings) spend(kMostWorkPerToken + 1);
}

bool StackTable::isCrowded() const { return frames_.size() > kMostFrames / 4; }

void StackTable::keepOnly(std::span<Stack> stacks) {
  // A frame comes after the one below it.
  std::vector<Stack> renamed(frames_.size());
  for (const Stack stack : stacks) renamed[stack] = 1;
  for (size_t at = frames_.size(); at-- > 1;) renamed[frames_[at].below] |= renamed[at];
  renamed[kEmpty] = kEmpty;
  std::vector<Frame> old = std::exchange(frames_, {{nullptr, kEmpty}});
  numbers_.clear();
  for (size_t at = 1; at < old.size(); ++at) {
    old[at].below = renamed[old[at].below];
    if (renamed[at] != 0) renamed[at] = push(old[at]);
  }
  for (Stack& stack : stacks) stack = renamed[stack];
}

Stack StackTable::push(const Frame& frame) {
  spend(1);
  const auto [found, isNew] = numbers_.try_emplace(frame, frames_.size());
  if (isNew) frames_.push_back(frame);
  return found->second;
}

Stack StackTable::push(const Element* at, Stack below) {
  if (!endsSequence(at)) return push({at, below});
  spend(1);
  return below;
}

void StackTable::pushAlternatives(uint32_t rule, Stack below, Stacks& out) {
  constexpr size_t kElementsPerWork = 16;
  spend(grammar_->rules[rule].size() / kElementsPerWork);
  bool atStart = true;
  for (const Element& element : grammar_->rules[rule]) {
    if (atStart) out.push_back(push(&element, below));
    atStart = endsSequence(&element);
  }
}

bool StackTable::isInText(Stack stack) const {
  return stack != kEmpty && top(stack)->type == Element::Text;
}

bool StackTable::isReady(Stack stack) const {
  return stack == kEmpty || top(stack)->type == Element::Text || isCharacterSet(top(stack)) ||
         isTokenSet(top(stack));
}

bool StackTable::keepsOrder(Stack stack) const {
  while (stack != kEmpty && top(stack)->type != Element::Container) stack = frames_[stack].below;
  return !frames_[stack].progress.isOutOfOrder;
}

void StackTable::open(Stack stack, Stacks& out) {
  const Frame frame = frames_[stack];
  if (stack == kEmpty || isCharacterSet(frame.at) || isTokenSet(frame.at)) return;
  switch (frame.at->type) {
    case Element::Reference:
      return pushAlternatives(frame.at->value, push(frame.at + 1, frame.below), out);
    case Element::Container: return openContainer(frame, out);
    case Element::Finish: return out.push_back(kEmpty);
    case Element::Text:
      if (!grammar_->texts[frame.at->value].mayStop(frame.cursor)) return;
      [[fallthrough]];
    default: out.push_back(push(frame.at + 1, frame.below));
  }
}

uint32_t StackTable::numberOf(const Marks& marks) {
  const auto [found, isNew] = markNumbers_.try_emplace(marks, marks_.size());
  if (isNew) marks_.push_back(marks);
  return found->second;
}

void StackTable::openContainer(Frame frame, Stacks& out) {
  const Container& container = grammar_->containers[frame.at->value];
  const Progress progress = frame.progress;
  Marks marks = marks_[progress.marks];
  marks.resize(container.members.size());
  if (progress.latest > 0) marks[progress.latest - 1] = true;
  spend(marks.size() / 8);

  const Choices choices(container, marks, progress.count);
  std::vector<std::pair<uint32_t, uint32_t>> next;  // a rule, and the member that it is
  if (progress.count < container.first.size()) {
    next.emplace_back(container.first[progress.count], 0);
  } else {
    for (uint32_t member = 0; member < marks.size(); ++member) {
      if (choices.takesMember(member))
        next.emplace_back(container.members[member].rule, member + 1);
    }
    for (const uint32_t rule : container.others) {
      if (choices.takesOther()) next.emplace_back(rule, 0);
    }
  }
  frame.progress = {.count = progress.count, .marks = numberOf(marks)};
  if (progress.count > 0 && !progress.isAfterSeparator) {
    frame.progress.isAfterSeparator = true;
    if (!next.empty()) pushAlternatives(container.separator, push(frame), out);
  } else {
    // With no upper bound, all counts past these are alike.
    const size_t enough =
        std::max({container.first.size(), size_t{container.least}, marks.size() + 1});
    if (container.most != UINT32_MAX || progress.count < enough) ++frame.progress.count;
    for (const auto& [rule, member] : next) {
      frame.progress.latest = member;
      pushAlternatives(rule, push(frame), out);
      frame.progress.isOutOfOrder = !container.isOrdered;
    }
  }
  if (!progress.isAfterSeparator && choices.mayClose())
    out.push_back(push(frame.at + 1, frame.below));
}

void StackTable::advance(Stack stack, char32_t code, std::vector<Step>& out) {
  Frame frame = frames_[stack];
  if (stack == kEmpty || isTokenSet(frame.at)) return;
  if (frame.at->type != Element::Text) {
    if (!holdsAny(frame.at, code, code)) return;
    const Stack next = push(forEachRange(frame.at, [](uint32_t, uint32_t) {}), frame.below);
    return out.push_back({next, frame.at->isJson ? std::optional(code) : std::nullopt});
  }
  moves_.clear();
  grammar_->texts[frame.at->value].step(frame.cursor, code, moves_);
  for (const auto& [cursor, character] : moves_) {
    frame.cursor = cursor.value_or(Text::Cursor());
    out.push_back({cursor ? push(frame) : push(frame.at + 1, frame.below), character});
  }
}

void StackTable::advanceByName(Stack stack, Token token, Stacks& out) {
  const Frame frame = frames_[stack];
  const auto id = static_cast<uint32_t>(token);
  if (stack == kEmpty || !isTokenSet(frame.at) || !holdsAny(frame.at, id, id)) return;
  out.push_back(push(forEachRange(frame.at, [](uint32_t, uint32_t) {}), frame.below));
}

bool StackTable::textTakes(Stack stack, char32_t code) {
  moves_.clear();
  grammar_->texts[top(stack)->value].step(frames_[stack].cursor, code, moves_);
  return !moves_.empty();
}

bool StackTable::takesAnyIn(Stack stack, char32_t first, char32_t last) const {
  if (stack == kEmpty || isTokenSet(top(stack))) return false;
  if (!isInText(stack)) return holdsAny(top(stack), first, last);
  return grammar_->texts[top(stack)->value].takesAnyIn(frames_[stack].cursor, first, last);
}

}  // namespace llamarunner
