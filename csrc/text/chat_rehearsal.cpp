#include "text/chat_rehearsal.h"

#include <jinja/lexer.h>
#include <jinja/parser.h>
#include <jinja/runtime.h>
#include <json.h>

namespace llamarunner {
namespace {

constexpr double kMostSteps = 20'000;
constexpr const char* kConversation = R"({
  "messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"},
               {"role": "user", "content": "c"}],
  "add_generation_prompt": true, "bos_token": "", "eos_token": ""})";

class Allowance {
 public:
  void spend(double steps) {
    spent_ += steps;
    check();
  }
  void check() const {
    if (spent_ > kMostSteps) {
      throw std::runtime_error("it takes over 20,000 steps on a conversation of three messages");
    }
  }

 private:
  double spent_ = 0;
};

struct Step : jinja::statement {
  explicit Step(Allowance& allowance) : allowance(allowance) { pos = 0; }
  jinja::value execute_impl(jinja::context& /*context*/) const override {
    allowance.spend(1);
    return jinja::mk_val<jinja::value_undefined>();
  }
  Allowance& allowance;
};

// Puts a step at the start of every loop's body and every macro.
void countSteps(jinja::program& program, Allowance& allowance) {
  std::vector<const jinja::statement*> pending = jinja::stmts_to_ptr(program.body);
  jinja::context context;
  context.visitor = [&](bool, const jinja::statement*, const auto& children) {
    for (const auto& [label, nodes] : children)
      pending.insert(pending.end(), nodes.begin(), nodes.end());
  };
  while (!pending.empty()) {
    auto* node = const_cast<jinja::statement*>(pending.back());
    pending.pop_back();
    if (!node) continue;
    node->visit(context);
    jinja::statements* body = nullptr;
    if (auto* loop = dynamic_cast<jinja::for_statement*>(node)) body = &loop->body;
    if (auto* macro = dynamic_cast<jinja::macro_statement*>(node)) body = &macro->body;
    if (body) body->insert(body->begin(), std::make_unique<Step>(allowance));
  }
}

// `range` builds its whole list before any loop starts.
jinja::value countedRange(Allowance& allowance) {
  return jinja::mk_val<jinja::value_func>("range", [&](const jinja::func_args& arguments) {
    const auto number = [&](size_t at) {
      return static_cast<double>(arguments.get_pos(at)->as_int());
    };
    const double span = arguments.count() > 1 ? number(1) - number(0) : number(0);
    const double stride = arguments.count() > 2 ? number(2) : 1;
    if (stride != 0) allowance.spend(std::max(span / stride, 0.0));
    return jinja::global_builtins().at("range")(arguments);
  });
}

}  // namespace

void rehearseTemplate(const std::string& source) {
  Allowance allowance;
  jinja::program program = jinja::parse_from_tokens(jinja::lexer().tokenize(source));
  countSteps(program, allowance);
  jinja::context context(source);
  jinja::global_from_json(context, common_json::parse(kConversation), false);
  context.set_val("range", countedRange(allowance));
  try {
    jinja::runtime(context).execute(program);
  } catch (const std::exception&) {
    // Any other failure may be this conversation's fault.
    allowance.check();
  }
}

}  // namespace llamarunner
