// Three things are bounded.
//
// Time is counted in steps: one for each node that runs, and more for each kilobyte of text or run
// of list items that is touched. The allowance grows with the square of the number of messages,
// because real templates search the conversation from each message.
//
// Memory is counted twice: what one node's children have produced, which bounds a loop's output,
// and what is still alive of all the lists and long texts that the template has made.
//
// Depth is bounded where values are printed. Freeing them recurses too, and never ends for a list
// that holds itself, so `LiveValues` keeps a reference to each container and frees them one by one.
#include "hooks/template_limits.h"

#include <jinja/lexer.h>
#include <jinja/parser.h>
#include <jinja/runtime.h>

#include <unordered_set>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/scoped.h"
#include "hooks/hooks.h"

namespace llamarunner {
namespace {

using hooks::Value;
using Kind = jinja::value_kind;

constexpr size_t kBytesPerStep = 1024;
constexpr size_t kItemsPerStep = 16;
constexpr size_t kStepsPerRound = 4;
constexpr size_t kStepsBetweenPolls = 1024;
constexpr size_t kBytesPerValue = 128;
constexpr size_t kDeepest = 4000;

// Not a std::exception, which the engine would catch while it tries a template on samples.
struct LimitReached {
  const char* reason;
};

void require(bool isWithinLimit, const char* reason) {
  if (!isWithinLimit) throw LimitReached{reason};  // NOLINT(*-exception-baseclass)
}

size_t sizeOf(const jinja::string& text) {
  return text.length() + (text.parts.size() * sizeof(jinja::string_part));
}

// A value's own size, without the values that it holds.
size_t sizeOf(const Value& value) {
  if (const auto* text = jinja::cast_val<jinja::value_string>(value)) return sizeOf(text->val_str);
  if (jinja::is_val<jinja::value_array>(value)) return value->as_array().size() * kBytesPerValue;
  return value->kind == Kind::OBJECT ? value->as_ordered_object().size() * kBytesPerValue : 0;
}

class LiveValues {
 public:
  LiveValues() = default;
  LiveValues(const LiveValues&) = delete;
  LiveValues& operator=(const LiveValues&) = delete;

  ~LiveValues() {
    for (const Value& value : values_) {
      if (auto* list = dynamic_cast<jinja::value_array_t*>(value.get())) list->val_arr.clear();
      if (auto* object = dynamic_cast<jinja::value_object_t*>(value.get())) object->val_obj.clear();
    }
    // What is left are functions, which can only hold older values.
    while (!values_.empty()) values_.pop_back();
  }

  // Returns the size of all that is alive if it has just been measured, and otherwise 0.
  size_t add(const Value& value) {
    if (!known_.insert(value.get()).second) return 0;
    values_.push_back(value);
    addedBytes_ += sizeOf(value) + kBytesPerValue;
    if (addedBytes_ < std::max(kFewestBytesToSweep, liveBytes_ / 2)) return 0;
    sweep();
    return liveBytes_;
  }

 private:
  static constexpr size_t kFewestBytesToSweep = size_t{1} << 18;

  void sweep() {
    addedBytes_ = liveBytes_ = 0;
    for (size_t at = values_.size(); at-- > 0;) {
      Value& value = values_[at];
      if (value.use_count() > 1) {
        liveBytes_ += sizeOf(value) + kBytesPerValue;
      } else {
        known_.erase(value.get());
        value.reset();
      }
    }
    std::erase(values_, nullptr);
  }

  std::vector<Value> values_;  // oldest first
  std::unordered_set<const jinja::value_t*> known_;
  size_t addedBytes_ = 0;
  size_t liveBytes_ = 0;
};

// A node that is running.
struct Frame {
  const jinja::statement* node = nullptr;
  size_t bytes = 0;  // that its children and its own work have produced
};

struct Meter {
  explicit Meter(TemplateSize input)
      : mostSteps(2'000'000 + (100 * input.bytes) + (2000 * input.items) +
                  (16 * input.items * input.items)),
        mostBytes((size_t{128} << 20) + (16 * input.bytes) + (4096 * input.items)) {}

  void spend(size_t count) {
    steps += count;
    if (steps < nextPoll) return;
    nextPoll = steps + kStepsBetweenPolls;
    throwIfCancelled();
    require(steps <= mostSteps, "it takes too many steps for a conversation of this size");
  }

  void requireMemory(size_t bytes) const {
    require(bytes <= mostBytes, "it needs too much memory for a conversation of this size");
  }

  void grow(size_t bytes) {
    requireMemory(bytes);
    spend(bytes / kBytesPerStep);
    if (frame->node) requireMemory(frame->bytes += bytes);
  }

  // A list may hold another many times over, and whatever prints or compares it goes through all.
  void growByItems(const Value& list, int depth = 0) {  // NOLINT(misc-no-recursion)
    require(depth < JINJA_RECURSIVE_LIMIT, "a list holds itself, or is nested too deeply");
    spend(1 + (list->as_array().size() / kItemsPerStep));
    for (const Value& item : list->as_array()) {
      if (item->kind == Kind::STRING) grow(sizeOf(item));
      if (jinja::is_val<jinja::value_array>(item)) growByItems(item, depth + 1);
    }
  }

  void account(const Value& result) {
    const Kind kind = result->kind;
    if (kind == Kind::STRING) {
      const size_t bytes = sizeOf(result);
      grow(bytes);
      if (bytes < 2 * kBytesPerValue) return;
    } else if (kind == Kind::ARRAY || kind == Kind::TUPLE) {
      // Looking up an item or a method reads none of the others.
      const jinja::statement* parent = frame->node;
      const bool isLookup = parent && typeid(*parent) == typeid(jinja::member_expression);
      if (!isLookup || kind == Kind::TUPLE) growByItems(result);
    } else if (kind != Kind::OBJECT && kind != Kind::FUNCTION) {
      return;
    }
    requireMemory(live.add(result));
  }

  const size_t mostSteps;
  const size_t mostBytes;
  size_t steps = 0;
  size_t nextPoll = 0;
  size_t depth = 0;
  Frame top;
  Frame* frame = &top;
  LiveValues live;
};

thread_local Meter* meter = nullptr;

// Replaces the engine's keyword argument, which hashes its value to any depth.
struct KeywordArgument final : jinja::value_kwarg_t {
  using value_kwarg_t::value_kwarg_t;
  bool is_hashable() const override { return false; }
};

bool doesNothing(const jinja::statement_ptr& node) {
  const auto* text = jinja::cast_stmt<jinja::string_literal>(node);
  return text ? text->val.empty()
              : jinja::is_stmt<jinja::comment_statement>(node) ||
                    jinja::is_stmt<jinja::noop_statement>(node);
}

// The loop's body, if that is one `if`.
const jinja::if_statement* soleCondition(const jinja::for_statement& loop) {
  const jinja::if_statement* found = nullptr;
  for (const jinja::statement_ptr& node : loop.body) {
    const auto* condition = jinja::cast_stmt<jinja::if_statement>(node);
    if (condition ? found != nullptr : !doesNothing(node)) return nullptr;
    if (condition) found = condition;
  }
  return found;
}

// Whether the test is `name.flag` or `not name.flag`, and so the same in every idle round.
bool testsOuterFlag(const jinja::statement_ptr& test, const jinja::for_statement& loop) {
  const auto* negation = jinja::cast_stmt<jinja::unary_expression>(test);
  const auto* flag =
      jinja::cast_stmt<jinja::member_expression>(negation ? negation->argument : test);
  if (!flag || flag->computed) return false;
  const auto* owner = jinja::cast_stmt<jinja::identifier>(flag->object);
  const auto* variable = jinja::cast_stmt<jinja::identifier>(loop.loopvar);
  return owner && variable && owner->val != variable->val && owner->val != "loop";
}

}  // namespace

hooks::Nesting::Nesting() {
  if (!meter) return;
  meter->spend(1);
  require(meter->depth < kDeepest, "a value holds itself, or is nested too deeply");
  ++meter->depth;
}

hooks::Nesting::~Nesting() {
  if (meter) --meter->depth;
}

Value hooks::evaluate(const jinja::statement& node, jinja::context& context) {
  Meter* const active = meter;
  if (!active) return node.execute_impl(context);
  active->spend(1);
  require(active->depth < kDeepest, "its expressions and macro calls are nested too deeply");
  Value result;
  {
    Frame frame{&node};
    const Scoped<Frame*> running(active->frame, &frame);
    const Scoped<size_t> deeper(active->depth, active->depth + 1);
    result = node.execute_impl(context);
  }
  active->account(result);
  return result;
}

void hooks::touch(size_t bytes) {
  if (meter) meter->spend(1 + (bytes / kBytesPerStep));
}

void hooks::touch(const jinja::string& text) {
  if (meter) meter->spend(sizeOf(text) / kBytesPerStep);
}

void hooks::grow(size_t bytes) {
  if (!meter) return;
  meter->spend(1);
  meter->grow(bytes);
}

void hooks::grow(const Value& text) { grow(text->kind == Kind::STRING ? sizeOf(text) : 1); }

// Plain Jinja has no `break`, so templates end a search by setting a flag that turns the rest of
// the loop into idle rounds. Each of those costs this engine several microseconds.
bool hooks::isLoopSpent(const jinja::for_statement& loop, jinja::context& scope) {
  if (meter) meter->spend(kStepsPerRound);
  const jinja::if_statement* condition = soleCondition(loop);
  if (!condition || !loop.default_block.empty() || !testsOuterFlag(condition->test, loop)) {
    return false;
  }
  const bool holds = condition->test->execute(scope)->as_bool();
  return std::ranges::all_of(holds ? condition->body : condition->alternate, doesNothing);
}

Value hooks::keywordArgument(const std::string& name, const Value& value) {
  return std::make_shared<KeywordArgument>(name, value);
}

void withTemplateLimits(TemplateSize input, const std::function<void()>& work) {
  Meter own(input);
  const Scoped<Meter*> metering(meter, &own);
  try {
    work();
  } catch (const LimitReached& limit) {
    throw optionError("chatTemplate", std::string("the chat template failed: ") + limit.reason);
  }
}

// The engine limits nested brackets, but recurses as deep on a chain such as `a.b.c`.
void checkSyntax(const std::string& source) {
  constexpr size_t kLongestTag = 5000;
  const jinja::lexer_result lexed = jinja::lexer().tokenize(source);
  size_t length = 0;
  for (const jinja::token& token : lexed.tokens) {
    const bool closes =
        token.t == jinja::token::close_expression || token.t == jinja::token::close_statement;
    length = closes ? 0 : length + 1;
    if (length > kLongestTag) throw std::runtime_error("one tag has over 5,000 words and signs");
  }
  jinja::parse_from_tokens(lexed);
}

}  // namespace llamarunner
