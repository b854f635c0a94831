// A *false start* is markup that a model begins, and that is neither a call nor an answer: an empty
// list of calls, a call without its tag, or a tag of its own invention. Nobody should have to read
// one, so a stream takes it back (jobs/held_tokens.h), and goes on by the false start's remedy.
#pragma once

#include <string>
#include <vector>

namespace llamarunner {

struct FalseStart {
  enum class Remedy : uint8_t {
    ChooseAgain,  // with its first token banned
    Call,         // write the opening of a call in its place
    Answer,       // the model has declined to call, so ask it again without the tools
    EndList,      // it repeats its calls, and would go on for ever
  };

  std::string text;  // blanks do not count
  Remedy remedy;
  bool isOnlyFirst = false;  // later in the reply, it is ordinary text
  // It may be a real answer, so it counts only if the reply can still restart without tools.
  bool isDoubtful = false;
};

struct FalseStarts {
  // If a text holds several, the first in this list counts.
  std::vector<FalseStart> all;
  std::vector<std::string> callOpenings;  // the usual one first
  bool endsLoops = false;                 // a list of calls that keeps repeating is one too
};

// Finds the calls in the JSON list after an opening, by their braces.
class CallSplitter {
 public:
  // Returns the calls that `text` completes. Blanks must have been removed from `text`.
  std::vector<std::string> follow(std::string_view text, const std::vector<std::string>& openings);
  bool hasBegun() const { return hasBegun_; }
  bool hasEnded() const { return hasEnded_; }

 private:
  std::string text_;  // of the current call, or the last few bytes before the list
  size_t depth_ = 0;
  bool hasBegun_ = false;
  bool hasEnded_ = false;
  bool isInString_ = false;
  bool isEscaped_ = false;
};

struct CallContext {
  std::vector<std::string> callOpenings;
  std::vector<std::string> toolNames;
  bool isGeneric;  // the format is ours: see generic_tools.h
  bool followsResult;
  bool hasSchema;
  bool mayDecline;
};

// For a reply that may hold calls.
FalseStarts falseStartsOf(const CallContext& context);
// For a reply that may hold none, from a model that knows of tools.
FalseStarts falseStartsWithoutCalls(std::vector<std::string> callOpenings);

std::string withoutBlanks(std::string text);

}  // namespace llamarunner
