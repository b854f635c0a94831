#include "base/log.h"

#include <llama.h>
#include <mtmd-helper.h>

#include <cerrno>
#include <mutex>

#include "os/system.h"

namespace llamarunner {
namespace {

constexpr size_t kMaxQueuedLines = 4096;
constexpr const char* kFailedCheck = "the file is damaged or not supported: ";

struct LogQueue {
  std::mutex mutex;
  std::vector<std::pair<int, std::string>> lines;
};

LogQueue& logQueue() {
  static auto* queue = new LogQueue;  // never destroyed: a thread may log while the process exits
  return *queue;
}

thread_local std::string firstError;
thread_local bool allocationFailed = false;
thread_local bool errorsAreExpected = false;
thread_local int quietScopes = 0;

int pythonLevel(ggml_log_level level) {
  if (level == GGML_LOG_LEVEL_ERROR) return 40;
  if (level == GGML_LOG_LEVEL_WARN) return 30;
  return 10;
}

// The KV cache that all streams share may well be longer than the model was trained for. We warn
// ourselves when one stream is.
bool isFalseAlarm(std::string_view line) {
  return line.ends_with("possible training context overflow");
}

void onEngineLog(ggml_log_level level, const char* text, void* /*user*/) {
  thread_local std::string line;
  thread_local ggml_log_level lineLevel = GGML_LOG_LEVEL_INFO;
  if (level == GGML_LOG_LEVEL_DEBUG) return;
  if (level == GGML_LOG_LEVEL_ERROR && errno == ENOMEM) allocationFailed = true;
  if (level != GGML_LOG_LEVEL_CONT) lineLevel = level;
  line += text;
  if (line.empty() || (line.back() != '\n' && lineLevel != GGML_LOG_LEVEL_ERROR)) return;
  while (!line.empty() && line.back() == '\n') line.pop_back();
  if (errorsAreExpected || isFalseAlarm(line)) lineLevel = GGML_LOG_LEVEL_INFO;

  if (lineLevel == GGML_LOG_LEVEL_ERROR && firstError.empty()) {
    // Drop the name of the engine's function, which means nothing to a user.
    const size_t colon = line.find(": ");
    firstError = colon < line.find(' ') ? line.substr(colon + 2) : line;
  }
  LogQueue& queue = logQueue();
  const std::scoped_lock lock(queue.mutex);
  if (quietScopes == 0 && queue.lines.size() < kMaxQueuedLines)
    queue.lines.emplace_back(pythonLevel(lineLevel), line);
  line.clear();
}

// `message` starts with the path of the engine's source file.
[[noreturn]] void onEngineAbort(const char* message) {
  std::string_view check = message;
  check.remove_prefix(check.substr(0, check.find(':')).rfind('/') + 1);
  throw failedCheck("it fails llama.cpp's check at " +
                    std::string(check.substr(0, check.find('\n'))));
}

// ggml forks a debugger when it aborts, and hooks std::terminate as it loads, unless this is set.
__attribute__((constructor(101))) void forbidBacktraces() {
  setDefaultVariable("GGML_NO_BACKTRACE", "1");
}

}  // namespace

void captureEngineLog() {
  const auto unlock = [] { logQueue().mutex.unlock(); };
  onFork([] { logQueue().mutex.lock(); }, unlock, unlock);
  llama_log_set(onEngineLog, nullptr);
  mtmd_helper_log_set(onEngineLog, nullptr);
  ggml_set_abort_callback(onEngineAbort);
}

Error failedCheck(const std::string& reason) { return modelError(kFailedCheck + reason); }

bool isFailedCheck(const std::string& engineError) {
  return engineError.find(kFailedCheck) != std::string::npos;
}

void logWarning(const std::string& line) {
  onEngineLog(GGML_LOG_LEVEL_WARN, (line + "\n").c_str(), nullptr);
}

void logError(const std::string& line) { onEngineLog(GGML_LOG_LEVEL_ERROR, line.c_str(), nullptr); }

std::vector<std::pair<int, std::string>> drainLog() {
  LogQueue& queue = logQueue();
  const std::scoped_lock lock(queue.mutex);
  return std::exchange(queue.lines, {});
}

std::string takeEngineError() {
  errno = 0;
  return std::exchange(firstError, {});
}

bool takeAllocationFailure() { return std::exchange(allocationFailed, false); }

void expectEngineErrors(bool areExpected) { errorsAreExpected = areExpected; }

QuietLog::QuietLog() { ++quietScopes; }

QuietLog::~QuietLog() { --quietScopes; }

}  // namespace llamarunner
