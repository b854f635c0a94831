// One loaded model and its two threads. The engine thread loads the model, owns its contexts, runs
// steps, and frees everything. The intake thread prepares calls for it. Neither ever takes the GIL.
#pragma once

#include <sys/types.h>

#include "base/call.h"
#include "model/source.h"

namespace llamarunner {

class Engine {
 public:
  // Starts loading, and returns at once.
  Engine(std::string options, std::shared_ptr<const Source> source);
  // Closes, and waits for the threads.
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Answered when the model is loaded. Calls made before then wait.
  CallPtr loading() const;
  CallPtr submit(std::string method, std::string params, std::shared_ptr<const Source> source);
  // Stops all work. The returned call is answered when the memory has been freed.
  CallPtr close();
  // Closes, and waits for the threads.
  void join();

 private:
  struct State;
  bool isForked() const;

  std::unique_ptr<State> state_;
  pid_t owner_;
};

}  // namespace llamarunner
