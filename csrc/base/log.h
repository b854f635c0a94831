// llama.cpp's log lines wait here until Python collects them, so no engine thread needs the GIL.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace llamarunner {

// Redirects llama.cpp's log, and makes a failed check of its own throw a ModelError where it would
// abort. Call once, before it starts.
void captureEngineLog();
// The error for such a failed check. If the engine only logs one, `isFailedCheck` knows its text.
Error failedCheck(const std::string& reason);
bool isFailedCheck(const std::string& engineError);

void logWarning(const std::string& line);
void logError(const std::string& line);

// Complete lines, each with a level of Python's logging module.
std::vector<std::pair<int, std::string>> drainLog();

// The first error that the engine logged on this thread since the last call. The first is the
// cause; those that follow only report that a caller gave up.
std::string takeEngineError();

// Whether the engine logged an error on this thread for lack of memory, since the last call.
bool takeAllocationFailure();

// The engine logs a step that we interrupt as an error. This marks such errors as expected.
void expectEngineErrors(bool areExpected);

// While this lives, this thread's lines are dropped: a dry run would repeat the real one's.
class QuietLog {
 public:
  QuietLog();
  ~QuietLog();
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;
};

}  // namespace llamarunner
