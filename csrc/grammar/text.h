// Matches a string by its characters, however they are escaped, and counts them.
//
// A character is only taken if the string can still be finished within its bounds of length.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace llamarunner {

// A set of strings, as a finite automaton that starts in state 0.
struct Language {
  struct Edge {
    uint32_t first;
    uint32_t last;
    uint32_t target;
  };
  struct State {
    std::vector<Edge> edges;
    bool accepts = false;
  };

  static Language of(std::vector<std::string> words);

  std::vector<State> states;
};

// How a format writes a string, after its opening.
struct Quoting {
  enum class Escapes : uint8_t {
    None,    // it ends where `close` first appears
    Needed,  // JSON's, for the characters that need one
    Any,     // JSON's, for any character
    Python,  // those and `\'`; line breaks may also stand bare
  };

  std::u32string close;
  Escapes escapes = Escapes::None;
  std::u32string forbidden;
  // Texts that the string may not contain. If empty, that is just `close`.
  std::vector<std::u32string> endings;
  // A line feed at its start is not part of it, and the one that `close` starts with is optional.
  bool hasOwnLines = false;
  // Printable ASCII cannot be written with `\u`.
  bool hasPlainAscii = false;
};

class Text {
 public:
  struct Cursor {
    uint32_t state = 0;
    uint32_t length = 0;
    uint32_t escaped = 0;    // the digits so far of `\u`
    uint8_t escape = 0;      // how many characters of an escape have been read
    uint8_t ending = 0;      // the index of the ending that is partly matched
    uint8_t matched = 0;     // how many characters of that ending match
    uint8_t closed = 0;      // how many characters of `close` have been read
    bool isStarted = false;  // only with `hasOwnLines`
    auto operator<=>(const Cursor&) const = default;
  };
  struct Move {
    std::optional<Cursor> cursor;  // none once it is closed
    std::optional<char32_t> character;
  };

  static constexpr uint32_t kUnbounded = UINT32_MAX;

  Text(std::shared_ptr<const Language> language, uint32_t least, uint32_t most, Quoting quoting);

  void step(Cursor at, char32_t code, std::vector<Move>& moves) const;
  // For characters past ASCII.
  bool takesAnyIn(Cursor at, char32_t first, char32_t last) const;
  // With nothing to close it, the string may end here.
  bool mayStop(Cursor at) const { return quoting_.close.empty() && isWhole(at); }
  // Adds the code points at which this text's treatment of characters changes.
  void addBoundaries(std::vector<uint32_t>& boundaries) const;
  size_t bytes() const { return sizeof(Text) + (shortest_.size() * sizeof(uint32_t)); }

 private:
  void measure();
  bool followEndings(Cursor& at, char32_t code) const;
  bool isWhole(Cursor at) const;
  bool canFinish(uint32_t state, uint32_t length) const;
  bool holdsAny(Cursor at, char32_t first, char32_t last) const;
  void take(Cursor at, char32_t character, std::vector<Move>& moves) const;
  void stepEscape(Cursor at, char32_t code, std::vector<Move>& moves) const;
  void stepDigits(Cursor at, char32_t code, std::vector<Move>& moves) const;
  bool mayEscape(Cursor at, char32_t first, char32_t last) const;

  std::shared_ptr<const Language> language_;
  uint32_t least_;
  uint32_t most_;
  Quoting quoting_;
  // The fewest characters that can finish the string, by [characters short of `least_`][state].
  std::vector<uint32_t> shortest_;
};

}  // namespace llamarunner
