// The possible parses (*readings*) of a text: each is a ready stack, with the JSON parsed so far.
//
// Unlike the automaton's, these steps cannot be cached. They are used to refuse a repeated key or
// item, and to turn a tool's arguments into JSON.
#pragma once

#include <set>

#include "grammar/automaton.h"

namespace llamarunner {

class Readings {
 public:
  Readings() = default;
  // Without `transcribes`, JSON is kept only as long as a scope needs it.
  Readings(StackTable& table, uint32_t rule, bool transcribes);

  bool isEmpty() const { return readings_.empty(); }
  Stacks stacks() const;
  void renumber(const Stacks& stacks);

  Readings after(StackTable& table, char32_t code) const;
  // Adds the readings of `before` that take this token by its name.
  void addAfterName(StackTable& table, const Readings& before, Token token);

  // Whether text that neither starts nor ends a key or an item could make one repeat.
  bool couldRepeatWith(std::string_view text) const;
  // False if every continuation repeats a key or an item. `next` bounds the next character, for a
  // token that ends partway through one.
  using Range = std::pair<uint32_t, uint32_t>;
  bool hasWayOn(GrammarAutomaton& automaton, Range next) const;

  // The JSON of the preferred reading that is complete.
  std::optional<std::string> finished() const;
  // The start of the JSON that all readings agree on.
  std::string agreed() const;
  void dropStart(size_t length);

 private:
  // Each key or item as it was written, and in a form that is equal for equal values.
  struct Seen {
    std::set<std::string, std::less<>> written;
    std::set<std::string> canonical;

    bool hasStart(std::string_view start) const {
      const auto next = written.lower_bound(start);
      return next != written.end() && next->starts_with(start);
    }
  };
  struct Scope {
    std::shared_ptr<const Seen> seen;
    std::optional<std::string> item;  // the one being read
  };
  struct Reading {
    Stack stack;
    std::string json;
    std::vector<Scope> scopes;
  };

  void open(StackTable& table, std::vector<Reading> pending);
  bool perform(const GrammarRules& rules, const GrammarElement& action, Reading& reading) const;
  void write(std::string_view json, Reading& reading) const;
  static bool mayRepeat(const Reading& reading);
  bool findWayOn(GrammarAutomaton& automaton, Range next, size_t& steps) const;

  std::vector<Reading> readings_;  // the preferred first
  bool transcribes_ = false;
};

}  // namespace llamarunner
