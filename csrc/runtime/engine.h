// One loaded model. Its engine thread loads the model, runs the executor, and frees everything.
// None of its threads ever takes the GIL, and nothing here waits for them but `closeAll`.
#pragma once

#include "base/call.h"
#include "model/source.h"

namespace llamarunner {

class Engine {
 public:
  // Starts loading, and returns at once.
  Engine(std::string options, std::shared_ptr<const Source> source);
  // Closes. The threads wind down by themselves.
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Answered when the model is loaded. Calls made before then fail.
  CallPtr loading() const;
  CallPtr submit(const std::string& method, std::string params,
                 std::shared_ptr<const Source> source, CacheScope scope = {});
  // Stops all work. The returned call is answered when the memory has been freed.
  CallPtr close();

  // Closes every engine of this process, and waits until their memory has been freed.
  static void closeAll();

  struct State;

 private:
  std::shared_ptr<State> state_;
  int owner_;  // the process
};

}  // namespace llamarunner
