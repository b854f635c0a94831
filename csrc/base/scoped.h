#pragma once

#include <utility>

namespace llamarunner {

// Sets a variable until the end of the block.
template <class Type>
class Scoped {
 public:
  Scoped(Type& variable, Type value)
      : variable_(variable), before_(std::exchange(variable, value)) {}
  ~Scoped() { variable_ = before_; }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;

 private:
  Type& variable_;
  Type before_;
};

}  // namespace llamarunner
