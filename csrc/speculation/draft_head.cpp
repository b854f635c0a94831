#include "speculation/draft_head.h"

#include "base/error.h"
#include "base/log.h"
#include "schedule/batch.h"
#include "speculation/draft_model.h"

namespace llamarunner {
namespace {

using internals::HeadKind;

// The driver returns no probabilities, so it needs a threshold at which to stop guessing.
constexpr float kLeastProbability = 0.4F;

// DFlash computes all of its guesses in one pass, and the others one in each.
size_t chainLengthOf(HeadKind kind, const ContextSettings& settings,
                     const ContextOptions& options) {
  // A pass has a row of logits for each guess and one more, for every stream.
  const size_t rows = std::min(settings.params.n_outputs_max, settings.params.n_ubatch);
  const size_t longest = kind == HeadKind::DFlash ? std::min<size_t>(7, rows - 1) : 3;
  return std::clamp<size_t>(options.maxDraftTokens, 1, std::max<size_t>(1, longest));
}

ContextSettings settingsFor(HeadKind kind, ContextSettings settings, const Context& target) {
  if (kind == HeadKind::Mtp || kind == HeadKind::SharedCache)
    settings.params.ctx_type = LLAMA_CONTEXT_TYPE_MTP;
  settings.params.ctx_other = target.get();
  return settings;
}

}  // namespace

std::shared_ptr<const Model> loadHead(const Source& source, const ModelHeader& header,
                                      const ModelOptions& options, const Model& target) {
  auto head = std::make_shared<const Model>(source, LoadPlan(source, header, options, true));
  if (internals::headKindOf(head->get()) == HeadKind::Mtp && !head->hasOwnHead())
    throw modelError(source.name() + " is an MTP head for " + header.architecture +
                     ", which is not supported");
  sharedVocabulary(target.vocabulary(), head->vocabulary(), source.name());
  return head;
}

void DraftHead::check(const Model& head, const Context& target, const std::string& name) {
  std::string reason = internals::headMismatch(head.get(), target.get());
  if (!target.isSeparable()) reason = "the model cannot take tokens back";
  if (!reason.empty()) throw modelError(name + " cannot draft for the loaded model: " + reason);
}

DraftHead::DraftHead(std::shared_ptr<const Model> own, const Model& model, Context& target,
                     const ContextSettings& settings, const ContextOptions& options)
    : own_(std::move(own)),
      target_(target),
      kind_(internals::headKindOf((own_ ? *own_ : model).get())),
      chainLength_(chainLengthOf(kind_, settings, options)),
      context_(own_ ? *own_ : model, settingsFor(kind_, settings, target)),
      driver_(context_.get(), target.get(), static_cast<int32_t>(chainLength_),
              std::max(kLeastProbability, options.minDraftProbability)),
      slots_(settings.params.n_seq_max) {}

// Most of a pass is its output matrix. This is an estimate, as no published head has been timed.
double DraftHead::cost() const { return 0.3; }

void DraftHead::cut(size_t slot, size_t position) {
  if (kind_ != HeadKind::SharedCache) context_.truncate(slot, position);
}

// Makes the head's cache end where the slice begins, or empties it.
void DraftHead::align(const Slice& slice, size_t position) {
  Followed& followed = slots_[slice.slot];
  const Tokens& tokens = slice.request->sequences[slice.sequence].tokens;
  const auto sequence = static_cast<llama_seq_id>(slice.slot);
  const bool continues = followed.scope == slice.request->key.scope &&
                         commonPrefix(followed.tokens, tokens) >= slice.begin;
  const bool isLate = kind_ == HeadKind::Eagle3 && followed.tokens.size() == slice.begin;
  cut(slice.slot, position);
  if (!continues || context_.length(slice.slot) + (isLate ? 1 : 0) < position) {
    cut(slice.slot, 0);
  } else if (slice.begin == followed.lastBegin && !followed.carryAtLastBegin.empty()) {
    // A recurrent model went back to before a wrong guess.
    driver_.setCarry(sequence, followed.carryAtLastBegin);
    if (kind_ == HeadKind::Eagle3 && position > 0) cut(slice.slot, position - 1);
  }
  followed.scope = slice.request->key.scope;
  followed.lastBegin = slice.begin;
  if (!target_.canRewind()) followed.carryAtLastBegin = driver_.carry(sequence);
  followed.tokens.assign(tokens.data(), tokens.data() + slice.begin);
  followed.tokens.insert(followed.tokens.end(), slice.tokens.begin(), slice.tokens.end());
}

void DraftHead::follow(const Plan& plan) {
  // The model may have emptied idle slots to make room, and then the head needs that room too.
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (slots_[slot].tokens.empty() || target_.length(slot) > 0) continue;
    cut(slot, 0);
    slots_[slot] = {};
  }
  std::vector<internals::HeadDriver::Row> rows;
  for (const Slice& slice : plan.slices) {
    size_t position = positionAfter(slice.request->sequences[slice.sequence].tokens, slice.begin);
    align(slice, position);
    for (size_t at = slice.begin; at < slice.end(); ++at) {
      rows.push_back({slice.tokens[at - slice.begin], static_cast<llama_pos>(position++),
                      static_cast<llama_seq_id>(slice.slot), at >= slice.firstOutput});
    }
  }
  if (driver_.follow(rows)) return;
  logWarning("the draft head lost its place, and starts anew");
  for (size_t slot = 0; slot < slots_.size(); ++slot) cut(slot, 0);
}

void DraftHead::accept(size_t slot, size_t count) {
  driver_.accept(static_cast<llama_seq_id>(slot), count);
}

void DraftHead::guess(std::span<DraftRequest* const> requests) {
  std::vector<internals::HeadDriver::Ask> asks;
  size_t rowsLeft = std::min<size_t>(outputLimit(slots_.size()), llama_n_ubatch(context_.get()));
  for (DraftRequest* request : requests) {
    const size_t rows = kind_ == HeadKind::DFlash ? chainLength_ + 1 : 1;
    if (rows > rowsLeft) break;
    rowsLeft -= rows;
    cut(request->slot, request->position);
    asks.push_back({static_cast<llama_seq_id>(request->slot),
                    static_cast<llama_pos>(request->position), &request->history,
                    static_cast<int32_t>(request->limit), &request->chain});
  }
  driver_.draft(asks);
  for (const auto& ask : asks) cut(ask.sequence, ask.position);
}

}  // namespace llamarunner
