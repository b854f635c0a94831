// Makes a conversation fit the context by leaving out its oldest turns. A turn is what the user
// said and all that followed, so a tool's call and its result go together. System messages always
// stay.
//
// Each cut has the rest of the prompt read again, so there should be few. Cuts may fall only about
// a quarter of the context apart, counted from the conversation's start. A longer conversation has
// the same places, so its cut stays put for many turns, though nothing is remembered between calls.
#pragma once

#include "model/vocabulary.h"

namespace llamarunner {

// Calls `prepare` with ever fewer of the messages, until the prompt leaves room for the reply or
// only the last turn is left. `prepare` returns the prompt's tokens, or throws that there are too
// many. Returns how many messages its last call went without.
size_t dropOldTurns(const ChatStreamOptions& options, const Vocabulary& vocabulary, size_t nCtx,
                    const std::function<size_t(ChatStreamOptions)>& prepare);

}  // namespace llamarunner
