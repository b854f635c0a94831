#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace llamarunner {

// Facts that a program may act on, so that none has to read the message. docs/api.md lists them.
using ErrorDetails = std::map<std::string, std::variant<bool, int64_t, std::vector<std::string>>>;

// A failure that the caller sees as the Python exception with the same code.
class Error : public std::runtime_error {
 public:
  // `path` is the option at fault, if one is. The message then starts with it.
  Error(const char* code, const std::string& path, const std::string& reason,
        ErrorDetails details = {})
      : std::runtime_error(path.empty() ? reason : path + ": " + reason),
        code_(code),
        fields_(std::make_shared<const Fields>(Fields{path, std::move(details)})) {}

  const char* code() const { return code_; }
  bool isOverflow() const { return std::string_view(code_) == "context-overflow"; }
  const std::string& path() const { return fields_->path; }
  const ErrorDetails& details() const { return fields_->details; }

  Error withDetail(const std::string& name, ErrorDetails::mapped_type value) const {
    Fields fields = *fields_;
    fields.details[name] = std::move(value);
    Error copy = *this;
    copy.fields_ = std::make_shared<const Fields>(std::move(fields));
    return copy;
  }

 private:
  struct Fields {
    std::string path;
    ErrorDetails details;
  };

  const char* code_;
  std::shared_ptr<const Fields> fields_;  // shared, so that copying an exception cannot throw
};

inline Error engineError(const std::string& reason) { return {"engine-error", "", reason}; }
inline Error stateError(const std::string& reason) { return {"invalid-state", "", reason}; }
inline Error closedError() { return stateError("the runner was closed"); }

inline Error modelError(const std::string& reason, const std::string& path = "") {
  return {"invalid-model", path, reason};
}

// `related` are the other options that could be changed instead.
inline Error optionError(const std::string& path, const std::string& reason,
                         std::vector<std::string> related = {}) {
  const Error error("invalid-option", path, reason);
  return related.empty() ? error : error.withDetail("related", std::move(related));
}

// `isExact` is false if counting stopped at `tokens`.
inline Error overflowError(const std::string& path, size_t tokens, size_t limit,
                           bool isExact = true) {
  return {"context-overflow",
          path,
          (isExact ? "" : "at least ") + std::to_string(tokens) +
              " tokens do not fit in the context of " + std::to_string(limit),
          {{"tokens", static_cast<int64_t>(tokens)},
           {"limit", static_cast<int64_t>(limit)},
           {"isExact", isExact}}};
}

}  // namespace llamarunner
