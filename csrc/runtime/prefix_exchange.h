// The core's part in the prompt cache on disk. The files are the host's, as the core may be unable
// to open any. For each stream the host makes these calls in turn, all from one thread:
//
//   planGeneration or planChat   gives the prompt's tokens, and how many are cached already
//   stagePrefix                  hands over a saved state to start from, if the host has one
//   awaitPrefix                  for each prefix that it wants; answered later, with its state
//   the stream                   with an empty source, which says to take what has been staged
#pragma once

#include <mutex>

#include "jobs/job.h"
#include "jobs/state_file.h"

namespace llamarunner {

class PrefixExchange {
 public:
  struct Staged {
    std::shared_ptr<const Snapshot> seed;
    std::vector<WantedPrefix> wanted;
  };

  // `header` has the model's fingerprint and layout. Throws a ModelError if the state is damaged.
  void stage(const Source& source, const CacheScope& scope, const StateFile& header);
  void await(const CallPtr& call, const AwaitPrefixParams& params);
  Staged take();

 private:
  std::mutex mutex_;
  Staged staged_;
  // Streams that arrive together often start from the same state.
  std::string lastName_;
  std::weak_ptr<const Snapshot> last_;
};

}  // namespace llamarunner
