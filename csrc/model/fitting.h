// Chooses the options that a user left out, so that a model fits the memory that is there.
//
// There are two bounds. Past the *limit* the process would be killed, so the context shrinks as far
// as it must, and the model is refused if that is not enough. *Free* memory is what can be had
// without slowing other work, so it decides the comforts: a long context, a copy of the weights for
// faster kernels, a full sliding-window cache and the RAM cache.
//
// This file knows no engine. It asks an estimator what each choice would take.
#pragma once

#include <functional>

#include "base/error.h"
#include "generated/idl.h"

namespace llamarunner {

struct Room {
  size_t free = SIZE_MAX;
  size_t limit = SIZE_MAX;
  size_t addressSpace = SIZE_MAX;
  size_t margin = 0;  // left free for later, on the GPU if the model is there
};

struct Choice {
  ModelOptions options;
  bool mayCopy = true;
};

// Bytes of RAM, but for `gpus`.
struct Needs {
  struct Gpu {
    size_t needed = 0;
    size_t free = 0;
  };

  size_t weights = 0;  // copied or locked
  size_t mapped = 0;
  size_t cache = 0;
  size_t compute = 0;
  size_t other = 0;
  size_t checkpoint = 0;  // the size of one checkpoint
  std::vector<Gpu> gpus;

  // What the system cannot take back.
  size_t required() const { return weights + cache + compute + other; }
  size_t total() const { return required() + mapped; }
};

struct FitRequest {
  ModelOptions options;
  std::vector<std::string> unset;  // the names of the options that may be chosen
  Room room;
  size_t longestContext = 0;  // the longest that this model can use
  int32_t layers = 0;
};

Choice chooseOptions(const FitRequest& request,
                     const std::function<Needs(const Choice&)>& estimate);

// The error for a choice that needs more than the limit, if it does.
std::optional<Error> refusalOf(const Choice& choice, const Needs& needs, const Room& room);

inline std::string mebibytes(size_t bytes) { return std::to_string(bytes >> 20) + " MiB"; }

inline size_t leftOf(size_t bytes, size_t taken) { return bytes - std::min(bytes, taken); }

}  // namespace llamarunner
