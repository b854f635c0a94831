// What the scheduler is given. A request says which tokens it has and from where on it wants
// logits; the scheduler makes the KV cache catch up. Generating, rejecting a draft, shifting the
// context and recovering from preemption are then all just changes to `tokens`.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "base/cache_scope.h"
#include "schedule/media_tokens.h"

namespace llamarunner {

// Adapter ids with their scales, sorted.
using AdapterSet = std::vector<std::pair<uint32_t, float>>;
using SharedLogits = std::shared_ptr<const std::vector<float>>;

// Equal tokens share work only under equal keys.
struct CacheKey {
  CacheScope scope;
  AdapterSet adapters;

  bool operator==(const CacheKey&) const = default;
};

// A slot's contents, kept outside the KV cache.
struct Snapshot {
  Tokens tokens;
  CacheKey key;
  Bytes saved;
  SharedLogits scores;      // the logits after the last token, if they were at hand
  bool lacksCells = false;  // it is a checkpoint, and `saved` only the running state

  size_t bytes() const { return saved.size() + (scores ? scores->size() * sizeof(float) : 0); }
};

// What a sequence needs next. The scheduler sets it before every step.
enum class Status : uint8_t {
  Waiting,  // it has no slot: it is new, was preempted, or awaits a prefix that another computes
  Prefill,  // its prompt is being read
  Preprocessing,  // it has reached media whose file is being unpacked, on another thread
  Encoding,       // that media now needs turns on the projector
  Decode,         // it needs its newest tokens computed, and then samples the next
  Paused,         // its reader has fallen behind, so it gives up its slot to whoever needs one
};

// One run of tokens. A request has one, or two with guidance.
struct Sequence {
  Tokens tokens;
  // The first position whose logits are still wanted. It advances as they are computed.
  size_t firstOutput = 0;
  // Guesses at what follows `tokens`, to be checked in the next step.
  Tokens draft;
  bool isGenerating = false;
  // Lengths at which other prompts are likely to part from this one: see branch_points.h.
  std::set<size_t> branchPoints;
  // Lengths at which a slice has to end, because the state is to be saved there.
  std::set<size_t> savePoints;
  // A saved state, which the cache may restore when the sequence first takes a slot.
  std::shared_ptr<const Snapshot> seed;
  bool insistsOnSeed = false;  // however little it adds to what the slots hold
  // The start of the media chunk whose pixels are ready, and of the one whose embeddings are.
  std::optional<size_t> preprocessedChunk;
  std::optional<size_t> encodedChunk;

  // The scheduler sets the fields from here on.
  Status status = Status::Waiting;
  std::optional<size_t> slot;
  size_t computed = 0;
  std::optional<size_t> reused;  // how much of its prompt the cache had
  // Where the last slice began, if it had a draft. A wrong guess may rewind the slot to there.
  std::optional<size_t> draftedAt;

  size_t remaining() const { return tokens.size() - computed; }
  bool isAtMedia() const { return slot && computed < tokens.size() && isMedia(tokens[computed]); }
  size_t chunkStart() const { return wholeChunks(tokens, computed); }

  void append(Token token) {
    tokens.push_back(token);
    firstOutput = tokens.size() - 1;
    isGenerating = true;
  }
};

// A call that needs compute. One without sequences is a task, such as an embedding: it needs no
// slot, and gets turns of its own.
struct Request {
  std::vector<Sequence> sequences;  // only the first can hold media
  CacheKey key;
  // It can share a batch with other sets of adapters than its own.
  bool mixesAdapters = false;
  bool usesCache = true;
  bool isAheadOfReader = false;
  // Set by a stream that could go on for ever, to let those that wait go first.
  bool offersTurn = false;

  // The context that a task uses next. While `isMidway` through an input, no other task may use it.
  const void* resource = nullptr;
  bool isMidway = false;

  // Set on preemption: how many cells the other requests needed at the time.
  std::optional<size_t> preemptedAtDemand;

  // Requests share a batch if this is the same.
  AdapterSet adapterGroup() const { return mixesAdapters ? AdapterSet() : key.adapters; }
  bool isTask() const { return sequences.empty(); }
  Status status() const { return sequences.at(0).status; }
};

}  // namespace llamarunner
