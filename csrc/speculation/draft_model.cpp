#include "speculation/draft_model.h"

#include "base/error.h"
#include "base/log.h"

namespace llamarunner {
namespace {

// The draft model sees a window of the text, which restarts at the shortest once at the longest.
constexpr size_t kShortestWindow = 256;
constexpr size_t kLongestWindow = 1536;
// Catching up holds up every stream, so it is done a little at a time.
constexpr size_t kTokensPerCall = 128;
// Guesses come from this many of the likeliest tokens. Leaving out others cannot change a reply.
constexpr size_t kGuessedFrom = 40;
// A cap on a call's estimated cost. Above it, the draft model that the user loaded would go unused.
constexpr double kDearestCall = 0.35;

ContextSettings settingsFor(const Model& model, const Source& source, const ModelOptions& options) {
  if (!model.canGenerate()) throw modelError(source.name() + " cannot generate text");
  return {model.get(), options.context};
}

// A step reads all weights, and a small model's reads them about a third less quickly.
double costOf(const Model& draft, const Model& target, const std::string& name) {
  const double cost = 1.35 * static_cast<double>(llama_model_size(draft.get())) /
                      static_cast<double>(llama_model_size(target.get()));
  if (cost > kDearestCall)
    logWarning(name + " is over a quarter of the model's size, so its guesses may not save time");
  return std::min(cost, kDearestCall);
}

// In a batch, the arithmetic is what takes time.
double tokenCostOf(const Model& draft, const Model& target) {
  return static_cast<double>(llama_model_n_params(draft.get())) /
         static_cast<double>(llama_model_n_params(target.get()));
}

}  // namespace

size_t sharedVocabulary(const Vocabulary& target, const Vocabulary& draft,
                        const std::string& name) {
  // Models of one family often differ in the padding at the end of their vocabularies.
  constexpr size_t kMostPadding = 512;
  const size_t shared = std::min(target.size(), draft.size());
  bool same = target.size() - shared <= kMostPadding;
  for (Token token = 0; same && static_cast<size_t>(token) < shared; ++token)
    same = target.isControl(token) || target.piece(token) == draft.piece(token);
  if (!same) throw modelError(name + " has another vocabulary than the loaded model");
  return shared;
}

DraftModel::DraftModel(const Source& source, const Fitted& fitted, const Model& target)
    : model_(source, fitted.plan),
      settings_(settingsFor(model_, source, fitted.options)),
      context_(model_, settings_),
      sharedVocabulary_(sharedVocabulary(target.vocabulary(), model_.vocabulary(), source.name())),
      cost_(costOf(model_, target, source.name())),
      tokenCost_(std::min(cost_, tokenCostOf(model_, target))),
      cache_(&context_, fitted.options.context.nSeqMax, 0),
      starts_(cache_.slots().size()),
      scopes_(starts_.size()) {
  if (!context_.isSeparable())
    throw modelError(source.name() + " cannot take tokens back, so it cannot draft");
  // Some damage shows only in a step, and should fail the load rather than a stream.
  context_.add(0, 0, 0, true);
  context_.process();
  context_.clear();
}

DraftModel::Window DraftModel::windowFor(const DraftRequest& request) const {
  const std::span<const Token> history = request.history;
  const Tokens& held = cache_.slots()[request.slot].tokens;
  const size_t longest = std::min(kLongestWindow, settings_.nCtx);
  const size_t shortest = std::min(kShortestWindow, (longest + 1) / 2);
  if (scopes_[request.slot] != request.scope)
    return {history.size() - std::min(history.size(), shortest), 0};
  size_t start = starts_[request.slot];
  const auto kept = [&] {
    const auto window = history.subspan(start, history.size() - start - 1);
    return static_cast<size_t>(std::ranges::mismatch(held, window).in1 - held.begin());
  };
  const bool isTooShort = start > 0 && start + shortest / 2 >= history.size();
  if (isTooShort || history.size() - start > std::min(longest, kept() + (2 * shortest)))
    start = history.size() - std::min(history.size(), shortest);
  return {start, kept()};
}

double DraftModel::backlog(const DraftRequest& request) const {
  const auto [start, kept] = windowFor(request);
  return tokenCost_ * static_cast<double>(request.history.size() - start - kept - 1);
}

// Makes the slot hold a prefix of its window, and returns the rest.
std::span<const Token> DraftModel::unread(const DraftRequest& request) {
  const std::span<const Token> history = request.history;
  const auto [start, kept] = windowFor(request);
  starts_[request.slot] = start;
  scopes_[request.slot] = request.scope;
  cache_.rewind(request.slot, kept);

  // A recurrent model has to be able to return to the last token that is no guess.
  const size_t read = start + cache_.slots()[request.slot].tokens.size();
  if (!context_.canRewind() && read <= request.sampled && request.sampled < history.size()) {
    if (read < request.sampled) return history.subspan(read, request.sampled - read);
    cache_.saveUndoState(request.slot);
  }
  return history.subspan(read);
}

// Batches as many tokens as fit. Returns the last one's row of logits, if it is wanted and fits.
std::optional<int32_t> DraftModel::add(size_t slot, std::span<const Token> tokens, bool wantsLast) {
  const size_t room = std::min(kTokensPerCall + starts_.size(), settings_.stepLimit) - batchSize_;
  std::optional<int32_t> lastRow;
  for (size_t at = 0; at < std::min(room, tokens.size()); ++at) {
    // Any token will do for one that this model lacks.
    const Token known = static_cast<size_t>(tokens[at]) < sharedVocabulary_ ? tokens[at] : 0;
    const bool isWanted = wantsLast && at + 1 == tokens.size();
    const int32_t row = context_.add(slot, known, cache_.slots()[slot].tokens.size(), isWanted);
    cache_.append(slot, tokens.subspan(at, 1));
    ++batchSize_;
    if (isWanted) lastRow = row;
  }
  return lastRow;
}

void DraftModel::guess(std::span<DraftRequest* const> requests) {
  context_.clearBatch();
  batchSize_ = 0;
  std::vector<std::optional<int32_t>> rows;
  for (const DraftRequest* request : requests) {
    const auto tokens = unread(*request);
    const bool reachesEnd = &tokens.back() == &request->history.back();
    rows.push_back(add(request->slot, tokens, reachesEnd));
  }
  WantedRows wanted;
  if (std::ranges::none_of(requests, &DraftRequest::hasGrammar)) wanted.best = kGuessedFrom;
  if (context_.process(nullptr, wanted) != Context::Outcome::Done) {
    for (size_t slot = 0; slot < starts_.size(); ++slot) cache_.rewind(slot, 0);
    return;
  }
  for (size_t at = 0; at < requests.size(); ++at) {
    if (const auto row = rows[at])
      requests[at]->logits = context_.logits(*row).first(sharedVocabulary_);
  }
}

}  // namespace llamarunner
