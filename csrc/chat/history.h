// Reshapes a conversation into one that a template can show.
//
// APIs accept far more than templates do: several system messages, late ones, two turns of the user
// in a row, several calls in a turn, text beside calls, and any ids. A template then refuses, or
// worse, leaves a message out. Each *repair* below gives up one such freedom, and keeps every word.
#pragma once

#include <functional>

#include "templates/inputs.h"

namespace llamarunner {

// A set of repairs, one in each bit.
using Repairs = uint32_t;
// The last resort, which writes calls and results as plain messages.
using CallsAsText = std::function<void(History&)>;

// Gives each call an id, and each result its call's id and name, in the order of the calls.
void linkResults(History& history);

// Whether it is an optional system message, then user and assistant in turn, with no tool calls.
bool isPlain(const History& history);

// Every set of repairs that gives another history, the gentlest first. The first is empty.
std::vector<Repairs> possibleRepairs(const History& history, const CallsAsText& callsAsText);
void repair(History& history, Repairs repairs, const CallsAsText& callsAsText);

}  // namespace llamarunner
