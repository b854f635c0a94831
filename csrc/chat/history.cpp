#include "chat/history.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/cancellation.h"

namespace llamarunner {
namespace {

constexpr size_t kMostRepairSets = 128;

bool instructs(const Message& message) {
  return message.role == "system" || message.role == "developer";
}
bool isResult(const Message& message) { return message.role == "tool"; }

void join(std::string& text, const std::string& more) {
  text += (text.empty() || more.empty() ? "" : "\n\n") + more;
}

// Nine letters and digits, as Mistral's templates demand.
std::string shortId(size_t number) {
  const std::string digits = std::to_string(number);
  return "call" + std::string(5 - std::min<size_t>(digits.size(), 5), '0') + digits;
}

// Visits each message with calls, and the results that follow it.
template <class Visit>
void forEachTurnWithCalls(History& history, const Visit& visit) {
  for (auto turn = history.begin(); turn != history.end(); ++turn) {
    if (turn->calls.empty()) continue;
    visit(*turn, std::span(turn + 1, std::find_if_not(turn + 1, history.end(), isResult)));
  }
}

// The result of each call, or null. Ids decide first, then names, and the order last.
std::vector<Message*> answersTo(const std::vector<Message::Call>& calls,
                                std::span<Message> results) {
  enum Evidence : uint8_t { IdAndName, Id, Name, Order };
  const auto fits = [](Evidence evidence, const Message::Call& call, const Message& result) {
    const bool hasIds = !call.id.empty() && !result.callId.empty();
    if (evidence <= Id ? !hasIds || call.id != result.callId : hasIds) return false;
    return evidence == Id || evidence == Order || call.name == result.toolName;
  };
  std::vector<Message*> answers(calls.size());
  std::vector<Message*> left;
  for (Message& result : results) left.push_back(&result);
  for (const Evidence evidence : {IdAndName, Id, Name, Order}) {
    for (size_t at = 0; at < calls.size(); ++at) {
      if (answers[at]) continue;
      throwIfCancelled();
      const auto found = std::ranges::find_if(
          left, [&](const Message* result) { return fits(evidence, calls[at], *result); });
      if (found == left.end()) continue;
      answers[at] = *found;
      left.erase(found);
    }
  }
  return answers;
}

template <class Belongs>
void merge(History& history, const Belongs& belongs) {
  History merged;
  for (Message& message : history) {
    if (merged.empty() || !belongs(merged, message)) {
      merged.push_back(std::move(message));
      continue;
    }
    Message& last = merged.back();
    join(last.content, message.content);
    join(last.reasoning, message.reasoning);
    last.calls.insert(last.calls.end(), message.calls.begin(), message.calls.end());
  }
  history = std::move(merged);
}

void shortenIds(History& history) {
  const auto isShort = [](const std::string& id) {
    return id.size() == shortId(0).size() &&
           std::ranges::all_of(id, [](unsigned char each) { return std::isalnum(each); });
  };
  size_t count = 0;
  forEachTurnWithCalls(history, [&](Message& turn, auto results) {
    for (Message::Call& call : turn.calls) {
      const std::string id = shortId(count++);
      if (isShort(call.id)) continue;
      for (Message& result : results) {
        if (result.callId == call.id) result.callId = id;
      }
      call.id = id;
    }
  });
}

void joinFirstInstructions(History& history) {
  merge(history, [](const History& before, const Message& next) {
    return before.size() == 1 && instructs(before[0]) && instructs(next);
  });
}

void lateInstructionsFromUser(History& history) {
  for (auto at = std::ranges::find_if_not(history, instructs); at != history.end(); ++at) {
    if (instructs(*at)) at->role = "user";
  }
}

void firstInstructionsFromUser(History& history) {
  for (auto at = history.begin(); at != history.end() && instructs(*at); ++at) at->role = "user";
}

void strayResultsFromUser(History& history) {
  bool isAnswering = false;
  for (Message& message : history) {
    isAnswering = isResult(message) ? isAnswering : !message.calls.empty();
    if ((isResult(message) && !isAnswering) || message.role == "function")
      message = Message{"user", message.content};
  }
}

void joinTurns(History& history) {
  merge(history, [](const History& before, const Message& next) {
    return before.back().role == next.role && !isResult(next) && !instructs(next);
  });
}

void oneCallEachTurn(History& history) {
  History split;
  for (auto at = history.begin(); at != history.end();) {
    Message turn = std::move(*at++);
    if (turn.calls.size() < 2) {
      split.push_back(std::move(turn));
      continue;
    }
    for (const Message::Call& call : std::exchange(turn.calls, {})) {
      split.push_back(std::exchange(turn, Message{"assistant", ""}));
      split.back().calls = {call};
      while (at != history.end() && isResult(*at) && at->callId == call.id)
        split.push_back(std::move(*at++));
    }
  }
  history = std::move(split);
}

void textBeforeCalls(History& history) {
  History split;
  for (Message& message : history) {
    if (!message.calls.empty() && !message.content.empty())
      split.push_back(Message{"assistant", std::exchange(message.content, "")});
    split.push_back(std::move(message));
  }
  history = std::move(split);
}

// Makes the roles alternate. A filler turn holds a space, as some templates refuse an empty one.
void fillMissingTurns(History& history) {
  History filled;
  for (Message& message : history) {
    const std::string last = filled.empty() || instructs(filled.back()) ? "" : filled.back().role;
    if (message.role == "assistant" && (last.empty() || last == "assistant"))
      filled.push_back(Message{"user", " "});
    if (message.role == "user" && last == "tool") filled.push_back(Message{"assistant", " "});
    filled.push_back(std::move(message));
  }
  if (instructs(filled.back())) filled.push_back(Message{"user", " "});
  history = std::move(filled);
}

struct Repair {
  void (*apply)(History&);  // null for the calls as text
  size_t harm;
};

// In the order in which they are made.
constexpr std::array<Repair, 10> kRepairs{{{shortenIds, 1},
                                           {joinFirstInstructions, 1},
                                           {lateInstructionsFromUser, 2},
                                           {firstInstructionsFromUser, 20},
                                           {strayResultsFromUser, 2},
                                           {nullptr, 40},
                                           {joinTurns, 1},
                                           {oneCallEachTurn, 2},
                                           {textBeforeCalls, 2},
                                           {fillMissingTurns, 3}}};

}  // namespace

void linkResults(History& history) {
  size_t count = 0;
  forEachTurnWithCalls(history, [&](Message& turn, std::span<Message> results) {
    const std::vector<Message*> answers = answersTo(turn.calls, results);
    History ordered;
    for (size_t at = 0; at < answers.size(); ++at, ++count) {
      Message::Call& call = turn.calls[at];
      Message* answer = answers[at];
      if (call.id.empty())
        call.id = answer && !answer->callId.empty() ? answer->callId : shortId(count);
      if (!answer) continue;
      answer->callId = call.id;
      if (answer->toolName.empty()) answer->toolName = call.name;
      ordered.push_back(std::exchange(*answer, {}));
    }
    std::ranges::copy_if(results, std::back_inserter(ordered), isResult);
    std::ranges::move(ordered, results.begin());
  });
}

bool isPlain(const History& history) {
  const size_t first = !history.empty() && instructs(history[0]) ? 1 : 0;
  for (size_t at = first; at < history.size(); ++at) {
    const char* role = (at - first) % 2 == 0 ? "user" : "assistant";
    if (history[at].role != role || !history[at].calls.empty()) return false;
  }
  return true;
}

void repair(History& history, Repairs repairs, const CallsAsText& callsAsText) {
  for (size_t at = 0; at < kRepairs.size(); ++at) {
    if (((repairs >> at) & 1U) == 0) continue;
    kRepairs.at(at).apply ? kRepairs.at(at).apply(history) : callsAsText(history);
  }
}

std::vector<Repairs> possibleRepairs(const History& history, const CallsAsText& callsAsText) {
  struct Found {
    size_t harm;
    Repairs repairs;
  };
  std::vector<Found> found;
  // Depth first, so that few copies of a long history are alive at once.
  // NOLINTNEXTLINE(misc-no-recursion)
  const std::function<void(const History&, size_t, Found)> search = [&](const History& now,
                                                                        size_t first, Found made) {
    found.push_back(made);
    for (size_t at = first; at < kRepairs.size(); ++at) {
      throwIfCancelled();
      History next = now;
      repair(next, 1U << at, callsAsText);
      if (next != now)
        search(next, at + 1, {made.harm + kRepairs.at(at).harm, made.repairs | (1U << at)});
    }
  };
  search(history, 0, {0, 0});
  std::ranges::stable_sort(found, {}, &Found::harm);
  // Keep the gentlest sets, and the most thorough, which are the likeliest to work.
  if (found.size() > kMostRepairSets)
    found.erase(found.begin() + (kMostRepairSets / 2), found.end() - (kMostRepairSets / 2));
  std::vector<Repairs> sets(found.size());
  std::ranges::transform(found, sets.begin(), &Found::repairs);
  return sets;
}

}  // namespace llamarunner
