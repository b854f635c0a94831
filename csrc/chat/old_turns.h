// Makes a conversation fit the context by leaving out its oldest turns. A turn is what the user
// said and all that followed, so a tool's call and its result go together. System messages always
// stay.
//
// Each new cut makes the model reread the prompt, so cuts should be rare. The first drops only what
// it must. Later ones may drop extra: no more than is already gone, and at most an eighth of the
// space. Cut points are counted from the conversation's start, so they do not move as it grows, and
// one cut lasts for many turns although nothing is remembered between calls.
#pragma once

#include "model/vocabulary.h"

namespace llamarunner {

// Calls `prepare` with some of the messages, to find the most that leave room for the reply, or
// else the last turn alone. `prepare` returns the prompt's tokens, or throws that there are too
// many. Its last call has the messages that were chosen. Returns how many were left out.
size_t dropOldTurns(const ChatStreamOptions& options, const Vocabulary& vocabulary, size_t nCtx,
                    const std::function<size_t(ChatStreamOptions)>& prepare);

}  // namespace llamarunner
