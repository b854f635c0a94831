#include "chat/history.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/cancellation.h"

namespace llamarunner {
namespace {

using Message = common_chat_msg;

constexpr size_t kMostRepairSets = 128;

bool instructs(const Message& message) {
  return message.role == "system" || message.role == "developer";
}
bool isResult(const Message& message) { return message.role == "tool"; }

Message said(const char* role, std::string content) {
  Message message;
  message.role = role;
  message.content = std::move(content);
  return message;
}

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
    if (turn->tool_calls.empty()) continue;
    visit(*turn, std::span(turn + 1, std::find_if_not(turn + 1, history.end(), isResult)));
  }
}

// The result of each call, or null. Ids decide first, then names, and the order last.
std::vector<Message*> answersTo(const std::vector<common_chat_tool_call>& calls,
                                std::span<Message> results) {
  enum Evidence : uint8_t { IdAndName, Id, Name, Order };
  const auto fits = [](Evidence evidence, const common_chat_tool_call& call,
                       const Message& result) {
    const bool hasIds = !call.id.empty() && !result.tool_call_id.empty();
    if (evidence <= Id ? !hasIds || call.id != result.tool_call_id : hasIds) return false;
    return evidence == Id || evidence == Order || call.name == result.tool_name;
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
    join(last.reasoning_content, message.reasoning_content);
    last.tool_calls.insert(last.tool_calls.end(), message.tool_calls.begin(),
                           message.tool_calls.end());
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
    for (common_chat_tool_call& call : turn.tool_calls) {
      const std::string id = shortId(count++);
      if (isShort(call.id)) continue;
      for (Message& result : results) {
        if (result.tool_call_id == call.id) result.tool_call_id = id;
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
    isAnswering = isResult(message) ? isAnswering : !message.tool_calls.empty();
    if ((isResult(message) && !isAnswering) || message.role == "function")
      message = said("user", message.content);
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
    if (turn.tool_calls.size() < 2) {
      split.push_back(std::move(turn));
      continue;
    }
    for (const common_chat_tool_call& call : std::exchange(turn.tool_calls, {})) {
      split.push_back(std::exchange(turn, said("assistant", "")));
      split.back().tool_calls = {call};
      while (at != history.end() && isResult(*at) && at->tool_call_id == call.id)
        split.push_back(std::move(*at++));
    }
  }
  history = std::move(split);
}

void textBeforeCalls(History& history) {
  History split;
  for (Message& message : history) {
    if (!message.tool_calls.empty() && !message.content.empty())
      split.push_back(said("assistant", std::exchange(message.content, "")));
    split.push_back(std::move(message));
  }
  history = std::move(split);
}

// With blank turns, as some templates refuse an empty one.
void fillMissingTurns(History& history) {
  History filled;
  for (Message& message : history) {
    const std::string last = filled.empty() || instructs(filled.back()) ? "" : filled.back().role;
    if (message.role == "assistant" && (last.empty() || last == "assistant"))
      filled.push_back(said("user", " "));
    if (message.role == "user" && last == "tool") filled.push_back(said("assistant", " "));
    filled.push_back(std::move(message));
  }
  if (instructs(filled.back())) filled.push_back(said("user", " "));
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
    const std::vector<Message*> answers = answersTo(turn.tool_calls, results);
    History ordered;
    for (size_t at = 0; at < answers.size(); ++at, ++count) {
      common_chat_tool_call& call = turn.tool_calls[at];
      Message* answer = answers[at];
      if (call.id.empty())
        call.id = answer && !answer->tool_call_id.empty() ? answer->tool_call_id : shortId(count);
      if (!answer) continue;
      answer->tool_call_id = call.id;
      if (answer->tool_name.empty()) answer->tool_name = call.name;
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
    if (history[at].role != role || !history[at].tool_calls.empty()) return false;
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
  // The thorough ones are the likeliest to work, so it is the middle that goes.
  if (found.size() > kMostRepairSets)
    found.erase(found.begin() + (kMostRepairSets / 2), found.end() - (kMostRepairSets / 2));
  std::vector<Repairs> sets(found.size());
  std::ranges::transform(found, sets.begin(), &Found::repairs);
  return sets;
}

}  // namespace llamarunner
