#pragma once

#include <stdexcept>
#include <string>

namespace llamarunner {

// A failure that the caller sees as the Python exception with the same code.
class Error : public std::runtime_error {
 public:
  Error(const char* code, const std::string& message) : std::runtime_error(message), code_(code) {}
  const char* code() const { return code_; }

 private:
  const char* code_;
};

inline Error engineError(const std::string& message) { return {"engine-error", message}; }
inline Error modelError(const std::string& message) { return {"invalid-model", message}; }
inline Error stateError(const std::string& message) { return {"invalid-state", message}; }

inline Error optionError(const std::string& path, const std::string& message) {
  return {"invalid-option", path + ": " + message};
}

inline Error overflowError(const std::string& path, const std::string& count, size_t limit) {
  return {"context-overflow",
          path + ": " + count + " tokens do not fit in the context of " + std::to_string(limit)};
}

}  // namespace llamarunner
