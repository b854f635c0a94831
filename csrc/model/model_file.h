// What a loaded model keeps of its file: its identity, and a watch on the weights that stay there.
#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <optional>

#include "model/loading.h"
#include "os/mapping_guard.h"

namespace llamarunner {

// Thread-safe, once the model has been adopted.
class ModelFile {
 public:
  // Before the model is loaded.
  ModelFile(const Source& source, const LoadPlan& plan);
  // Watches the model's mapped weights, until `release`, which must come before they are unmapped.
  void adopt(const llama_model* model);
  void release() { mappings_.clear(); }

  uint64_t fingerprint() const { return fingerprint_; }
  // A hash of every byte that the model was loaded from. The first call reads them all, and can be
  // cancelled. None if the file changed before then.
  std::optional<uint64_t> contentHash() const;
  // Whether `contentHash` is quick.
  bool isHashed() const { return isHashed_; }

  // Throws a ModelError if weights are mapped, and may no longer be those that were loaded.
  void requireSameWeights() const;

 private:
  bool hasChanged() const;
  void hashTheRest() const;

  std::shared_ptr<const Source> source_;  // null if no more will be read
  uint64_t fingerprint_;
  std::deque<MappingGuard> mappings_;
  mutable std::atomic<int64_t> statusTime_;
  mutable std::atomic<bool> hasChanged_ = false;

  // How far hashing has come, so that a cancelled call's work is not lost.
  mutable std::mutex hashMutex_;
  mutable size_t part_ = 0;
  mutable size_t position_ = 0;
  mutable std::optional<uint64_t> hash_ = 0;
  mutable std::atomic<bool> isHashed_ = false;
  std::future<void> hashingBesideLoad_;
};

}  // namespace llamarunner
