// A draft head is a few layers that guess ahead from the main model's own hidden states: MTP,
// EAGLE-3 or DFlash. It has to follow every step that the model computes, with a cache of its own.
//
// Where the model took a prefix from its cache, there were no states to follow, so the head starts
// after it. That can only make its guesses worse.
#pragma once

#include "internals/head_driver.h"
#include "model/context.h"
#include "speculation/drafter.h"

namespace llamarunner {

// Loads a head that has a file of its own. Any thread may call it.
std::shared_ptr<const Model> loadHead(const Source& source, const ModelHeader& header,
                                      const ModelOptions& options, const Model& target);

class DraftHead final : public Drafter {
 public:
  // `own` is null if the head is inside the target's file.
  DraftHead(std::shared_ptr<const Model> own, const Model& model, Context& target,
            const ContextSettings& settings, const ContextOptions& options);

  // Throws a ModelError, before anything is changed.
  static void check(const Model& head, const Context& target, const std::string& name);

  double cost() const override;
  size_t chainLength() const override { return chainLength_; }
  void guess(std::span<DraftRequest* const> requests) override;
  void follow(const Plan& plan) override;
  void accept(size_t slot, size_t count) override;

 private:
  struct Followed {
    CacheScope scope;
    Tokens tokens;  // all that the model's slot held after the last step that the head saw
    size_t lastBegin = 0;
    std::vector<uint8_t> carryAtLastBegin;
  };

  void cut(size_t slot, size_t position);
  void align(const Slice& slice, size_t position);

  std::shared_ptr<const Model> own_;
  const Context& target_;
  const internals::HeadKind kind_;
  const size_t chainLength_;
  Context context_;
  internals::HeadDriver driver_;
  std::vector<Followed> slots_;
};

}  // namespace llamarunner
