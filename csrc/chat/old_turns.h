// Makes a conversation fit the context by leaving out its oldest turns. A turn is what the user
// said and all that followed, so a tool's call and its result go together. System messages always
// stay.
//
// Each cut has the rest of the prompt read again, so there should be few. The first takes only what
// must go. Later ones may take some slack too: no more than has gone already, and at most an eighth
// of the space. The places are counted from the conversation's start, so a longer conversation has
// the same ones, and its cut stays put for many turns, though nothing is remembered between calls.
#pragma once

#include "model/vocabulary.h"

namespace llamarunner {

// Calls `prepare` with some of the messages, to find the most that leave room for the reply, or
// else the last turn alone. `prepare` returns the prompt's tokens, or throws that there are too
// many. Its last call has the messages that were chosen. Returns how many were left out.
size_t dropOldTurns(const ChatStreamOptions& options, const Vocabulary& vocabulary, size_t nCtx,
                    const std::function<size_t(ChatStreamOptions)>& prepare);

}  // namespace llamarunner
