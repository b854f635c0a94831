#pragma once

#include "schedule/request.h"

namespace llamarunner {

// Positions [begin, end) of a sequence's tokens and then its draft.
struct Slice {
  Request* request;
  size_t sequence;
  size_t slot;
  size_t begin;
  Tokens tokens;
  size_t firstOutput;
  bool isPrefill;
  // Set if the whole prompt was cached, so `tokens` is empty: the logits for `firstOutput`.
  SharedLogits recalled;

  size_t end() const { return begin + tokens.size(); }
  // Valid only until the job has seen the step's logits.
  bool hasDraft() const { return end() > request->sequences[sequence].tokens.size(); }
};

// What one step computes: a batch of slices of one adapter group, or one request's turn.
struct Plan {
  std::vector<Slice> slices;
  // A task, or a request whose media is to be encoded.
  Request* turn = nullptr;
  // Streams are waiting for their next token, so the step has to be short.
  bool holdsUpStreams = false;
  // Stopping the batch midway would lose no more than this step's work.
  bool canBeAbandoned = false;

  bool isEmpty() const { return slices.empty() && !turn; }
};

}  // namespace llamarunner
