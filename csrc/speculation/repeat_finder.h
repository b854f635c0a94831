#pragma once

#include <optional>

#include "base/types.h"

namespace llamarunner {

// An earlier place where the history's last tokens occurred.
struct Repeat {
  size_t next;      // the position of the token that followed them
  size_t strength;  // how many tokens match, with a bonus for resuming a copy
};

inline constexpr size_t kStrongestRepeat = 16;

// The strongest repeat, the latest among equals. `copyingFrom` is where the stream last copied a
// long run from: after a small edit, a text usually goes on from just past there.
// A scan takes microseconds, so there is no index to keep.
inline std::optional<Repeat> findRepeat(const Tokens& history, std::optional<size_t> copyingFrom) {
  constexpr size_t kLongestEdit = 8;
  constexpr size_t kResumeBonus = 3;
  std::optional<Repeat> best;
  const size_t last = history.size() - 1;
  for (size_t end = last; end-- > 0;) {
    size_t length = 0;
    while (length <= end && length < kStrongestRepeat &&
           history[end - length] == history[last - length]) {
      ++length;
    }
    if (length == 0) continue;
    const bool resumes = copyingFrom && end >= *copyingFrom && end <= *copyingFrom + kLongestEdit;
    const size_t strength = length + (resumes ? kResumeBonus : 0);
    if (!best || strength > best->strength) best = {end + 1, strength};
    if (strength >= kStrongestRepeat) break;
  }
  return best;
}

}  // namespace llamarunner
