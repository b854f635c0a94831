// What llama.h does not tell about a context.
#pragma once

#include <llama.h>

#include <cstdint>
#include <vector>

namespace llamarunner::internals {

struct BufferUse {
  ggml_backend_buffer_type_t type;
  size_t cacheBytes;
  size_t computeBytes;
};

std::vector<BufferUse> bufferUse(const llama_context* context);

// The settings in force, which the engine may have changed from those that it was given.
struct ContextSwitches {
  bool flashAttn;
  bool offloadKqv;
  bool opOffload;
};

ContextSwitches switches(const llama_context* context);

// The engine's class of cache. Others are compressed, and refuse, ignore or abort on a range of
// positions.
enum class CacheClass : uint8_t { Plain, SlidingWindow, Hybrid, Recurrent, Other };

CacheClass cacheClass(llama_memory_t memory);

}  // namespace llamarunner::internals
