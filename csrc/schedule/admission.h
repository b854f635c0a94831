// Decides which requests have a place in the KV cache, and which wait.
//
// Requests start in order of arrival. The first in the queue starts when there are slots for its
// sequences, and cells for its tokens beside those of the running requests. Nothing is reserved for
// tokens that are yet to be generated, so the cache can still fill up. Then idle slots go first,
// then paused requests, and then the newest running request is preempted: it returns to the head of
// the queue, and computes its tokens again later unless the cache still has them.
//
// No request starves while its caller keeps reading: each one ahead of it ends, pauses or offers
// its turn after a bounded number of tokens, and the oldest is never preempted.
#pragma once

#include <deque>

#include "schedule/prefix_cache.h"

namespace llamarunner {

class Admission {
 public:
  enum class Relief : uint8_t { Evicted, Preempted, None };

  explicit Admission(PrefixCache& cache) : cache_(cache) {}

  // Oldest first.
  const std::vector<Request*>& running() const { return running_; }
  const std::deque<Request*>& waiting() const { return waiting_; }

  void add(Request& request) { waiting_.push_back(&request); }
  void remove(Request& request);
  // Starts the waiting requests that have room.
  void admit();
  // Frees cells after a step found no room. `None`: the only running request can never fit.
  Relief makeRoom();

 private:
  void acceptOfferedTurns();
  bool hasRoomFor(const Request& request) const;
  size_t demand() const;
  size_t cellsToAdd(const Request& request) const;
  bool stopPaused();
  void stop(Request& request);

  PrefixCache& cache_;
  std::deque<Request*> waiting_;
  std::vector<Request*> running_;
};

}  // namespace llamarunner
