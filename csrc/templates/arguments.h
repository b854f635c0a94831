#pragma once

#include "grammar/readings.h"

namespace llamarunner {

// Turns a call's arguments into JSON as they arrive, by the same rules that constrained them.
class ArgumentReader {
 public:
  ArgumentReader(const std::shared_ptr<const GrammarRules>& rules, size_t tool);

  // `text` is all that has come since the arguments began. Gives more of the JSON. Throws if the
  // text does not fit the schema. With `isAll`, the model has ended its reply.
  std::string read(std::string_view text, bool isAll);
  // How much of the text the arguments took, once they have ended.
  std::optional<size_t> length() const { return length_; }

 private:
  struct Ending {
    size_t length;
    std::string json;
  };

  std::string end();

  StackTable table_;
  Readings readings_;
  size_t read_ = 0;
  // Tags have no closing bracket, so the arguments may be over while another could still come.
  std::optional<Ending> ending_;
  std::optional<size_t> length_;
};

}  // namespace llamarunner
