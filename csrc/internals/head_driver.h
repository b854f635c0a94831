// Runs a draft head through llama.cpp's common/speculative. It assumes that:
// - the driver reads the target's hidden states by row, so it must be shown each batch as it was;
// - a head's positions in its own cache have to be consecutive, but need not start at 0;
// - an EAGLE-3 head writes each position one batch late;
// - Gemma 4's head has no cache of its own, and reads the target's last two layers.
#pragma once

#include <llama.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace llamarunner::internals {

enum class HeadKind : uint8_t { Mtp, SharedCache, Eagle3, DFlash };

HeadKind headKindOf(const llama_model* head);
// Why the head does not suit the target, or nothing. The engine would abort on most of these.
std::string headMismatch(const llama_model* head, const llama_context* target);

class HeadDriver {
 public:
  struct Row {
    llama_token token;
    llama_pos position;
    llama_seq_id sequence;
    bool isOutput;
  };

  struct Ask {
    llama_seq_id sequence;
    llama_pos position;
    const std::vector<llama_token>* history;
    int32_t limit;
    std::vector<llama_token>* result;
  };

  // While it lives, the target also computes the hidden states that the head reads.
  HeadDriver(llama_context* head, llama_context* target, int32_t chainLength,
             float leastProbability);
  ~HeadDriver();
  HeadDriver(const HeadDriver&) = delete;
  HeadDriver& operator=(const HeadDriver&) = delete;

  // The batch that the target has just computed. False if the head could not take it.
  bool follow(std::span<const Row> rows);
  void accept(llama_seq_id sequence, size_t count);
  void draft(std::span<const Ask> asks);
  // The driver's state between two batches of a sequence.
  std::vector<uint8_t> carry(llama_seq_id sequence) const;
  void setCarry(llama_seq_id sequence, const std::vector<uint8_t>& carry);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace llamarunner::internals
