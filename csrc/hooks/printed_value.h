// Included by the engine's jinja/parser.cpp: see cmake/engine_hooks.py.
#pragma once

#include <jinja/runtime.h>

namespace llamarunner::hooks {

// `{{ expression }}`. Python prints a list or a dictionary as its source. The engine would run a
// list's items together, and leave a dictionary out.
struct PrintedValue final : jinja::expression {
  explicit PrintedValue(jinja::statement_ptr inner) : inner(std::move(inner)) {
    pos = this->inner->pos;
  }

  jinja::value execute_impl(jinja::context& context) const override {
    jinja::value value = inner->execute(context);
    if (!jinja::is_val<jinja::value_array>(value) && !jinja::is_val<jinja::value_object>(value))
      return value;
    return jinja::mk_val<jinja::value_string>(value->as_string());
  }

  jinja::statement_ptr inner;
};

}  // namespace llamarunner::hooks
