#include "runtime/prefix_exchange.h"

namespace llamarunner {

void PrefixExchange::stage(const Source& source, const CacheScope& scope, const StateFile& header) {
  std::unique_lock lock(mutex_);
  auto seed = source.name() == lastName_ ? last_.lock() : nullptr;
  lock.unlock();
  if (!seed) {
    StateFile state = StateFile::decode(source);
    if (state.modelFingerprint != header.modelFingerprint ||
        state.cacheLayout != header.cacheLayout)
      throw modelError(source.name() + " was saved with another model");
    state.tokens.resize(state.cachedTokens);
    seed = std::make_shared<const Snapshot>(
        Snapshot{std::move(state.tokens), {scope}, std::move(state.cache)});
  }
  lock.lock();
  lastName_ = source.name();
  last_ = staged_.seed = std::move(seed);
}

void PrefixExchange::await(const CallPtr& call, const AwaitPrefixParams& params) {
  const CallPtr answered(call.get(), [call](Call* /*same*/) { call->finish(); });
  const std::scoped_lock lock(mutex_);
  staged_.wanted.push_back({params.length, static_cast<size_t>(params.mostBytes), answered});
}

PrefixExchange::Staged PrefixExchange::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(staged_, {});
}

}  // namespace llamarunner
