#include "model/fitting.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace llamarunner {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
// Only the limit makes a context shorter than this.
constexpr uint32_t kUsualContext = 8192;
// What an agent needs. Longer ones are chosen only where memory is plentiful.
constexpr uint32_t kAgentContext = 32768;
// The interpreter, our threads' stacks and their allocators' arenas.
constexpr size_t kOtherAddressSpace = 1024 * kMiB;

// The rest is for the page cache, through which mapped weights are read, and for callers.
size_t usable(const Room& room) { return room.limit - std::min(room.limit / 16, 1024 * kMiB); }

class Fitter {
 public:
  Fitter(const FitRequest& request, const std::function<Needs(const Choice&)>& estimate)
      : request_(request), estimate_(estimate), best_{request.options} {}

  Choice run() {
    best_ = withContext(kUsualContext);
    if (isUnset("swaFull")) best_.options.context.swaFull = false;
    needs_ = estimate_(best_);
    if (isUnset("nGpuLayers") && !fitsGpus(needs_)) chooseGpuLayers();
    if (needs_.total() > (request_.options.fit ? free() : limit())) stopCopying();
    if (mustShrink()) {
      shrink();
    } else {
      growContext();
      widenWindows();
    }
    if (isUnset("ramCacheMiB")) chooseRamCache();
    return best_;
  }

 private:
  bool isUnset(std::string_view name) const {
    return std::ranges::find(request_.unset, name) != request_.unset.end();
  }

  size_t hostMargin() const { return needs_.gpus.empty() ? request_.room.margin : 0; }
  size_t limit() const { return leftOf(usable(request_.room), hostMargin()); }
  size_t free() const { return std::min(limit(), leftOf(request_.room.free, hostMargin())); }
  size_t ramCache() const { return best_.options.context.ramCacheMiB * kMiB; }

  bool fitsGpus(const Needs& needs) const {
    size_t margin = request_.room.margin;  // the projector goes to the first GPU
    return std::ranges::all_of(needs.gpus, [&](const Needs::Gpu& gpu) {
      const size_t forDriver = std::min(gpu.free / 8, 1024 * kMiB);
      return gpu.needed + forDriver + std::exchange(margin, 0) <= gpu.free;
    });
  }

  // `times` is how many such contexts there must be room for.
  bool isComfortable(const Needs& needs, size_t times) const {
    const size_t context = (needs.cache + needs.compute) * times;
    const size_t fixed = needs.weights + needs.other + ramCache();
    if (fixed + needs.mapped + context > leftOf(request_.room.addressSpace, kOtherAddressSpace))
      return false;
    // Where mapped weights overflow RAM anyway, a small share of it makes little difference.
    const bool isSmall = context <= free() / 8;
    return fixed + context + (isSmall ? 0 : needs.mapped) <= free() && fitsGpus(needs);
  }

  Choice withContext(uint32_t tokens) const {
    Choice choice = best_;
    ContextOptions& context = choice.options.context;
    const ContextOptions& given = request_.options.context;
    if (isUnset("nCtx")) {
      context.nCtx = 0;
      context.nCtxAutoMax = std::min(tokens, given.nCtxAutoMax);
      if (!isUnset("nCtxTotal") && given.nCtxTotal > 0)
        context.nCtxAutoMax =
            std::min(context.nCtxAutoMax, std::max(given.nCtxTotal, kUsualContext));
    }
    // Every step looks through the whole pool, so it is no larger than it has to be.
    if (isUnset("nCtxTotal")) context.nCtxTotal = std::min(tokens, kAgentContext);
    return choice;
  }

  template <class Accept>
  bool adoptIf(const Choice& choice, const Accept& accept) {
    Needs needs = estimate_(choice);
    if (!accept(needs)) return false;
    best_ = choice;
    needs_ = std::move(needs);
    return true;
  }

  void chooseGpuLayers() {
    Choice choice = best_;
    choice.options.nGpuLayers = 0;
    adoptIf(choice, [](const Needs& /*needs*/) { return true; });
    // The output layer counts as one more.
    for (int32_t tooMany = request_.layers + 1; tooMany - best_.options.nGpuLayers > 1;) {
      choice.options.nGpuLayers = (best_.options.nGpuLayers + tooMany) / 2;
      if (!adoptIf(choice, [&](const Needs& needs) { return fitsGpus(needs); }))
        tooMany = choice.options.nGpuLayers;
    }
  }

  void stopCopying() {
    adoptIf({best_.options, false},
            [&](const Needs& needs) { return needs.weights < needs_.weights; });
  }

  bool mustShrink() const { return needs_.required() > limit() || !fitsGpus(needs_); }

  static size_t weigh(const Needs& needs) {
    size_t bytes = needs.required();
    for (const Needs::Gpu& gpu : needs.gpus) bytes += gpu.needed;
    return bytes;
  }

  // Gives up settings until the model fits, starting with the least valuable.
  void shrink() {
    const auto attempt = [&](const Choice& choice) {
      if (!mustShrink()) return;
      adoptIf(choice, [&](const Needs& needs) { return weigh(needs) + kMiB <= weigh(needs_); });
    };
    const auto lower = [&](std::string_view name, uint32_t ContextOptions::* option, uint32_t to) {
      Choice choice = best_;
      choice.options.context.*option = std::min(to, choice.options.context.*option);
      if (isUnset(name)) attempt(choice);
    };
    lower("nUbatch", &ContextOptions::nUbatch, 256);
    lower("nSeqMax", &ContextOptions::nSeqMax, 4);
    attempt(withContext(4096));
    lower("nUbatch", &ContextOptions::nUbatch, 128);
    lower("nSeqMax", &ContextOptions::nSeqMax, 2);
    attempt(withContext(2048));
    lower("nSeqMax", &ContextOptions::nSeqMax, 1);
    attempt(withContext(1024));
    lower("nUbatch", &ContextOptions::nUbatch, 32);
    attempt(withContext(512));
  }

  void growContext() {
    if (!isUnset("nCtx") && !isUnset("nCtxTotal")) return;
    size_t longest = kAgentContext;
    if (isUnset("nCtx")) {
      longest = std::max(
          longest, std::min<size_t>(request_.longestContext, request_.options.context.nCtxAutoMax));
    }
    for (size_t tokens = std::bit_ceil(longest); tokens > kUsualContext; tokens /= 2) {
      const size_t times = tokens > kAgentContext ? 2 : 1;
      const auto accept = [&](const Needs& needs) { return isComfortable(needs, times); };
      if (adoptIf(withContext(static_cast<uint32_t>(tokens)), accept)) return;
    }
  }

  // With a full cache, sliding-window layers share any prefix and need no checkpoints.
  void widenWindows() {
    if (!isUnset("swaFull")) return;
    Choice choice = best_;
    choice.options.context.swaFull = true;
    if (needs_.checkpoint == 0) {
      best_ = choice;
      return;
    }
    adoptIf(choice, [&](const Needs& needs) {
      return weigh(needs) <= weigh(needs_) || isComfortable(needs, 2);
    });
  }

  void chooseRamCache() {
    constexpr size_t kCheckpoints = 8;
    const size_t wanted = std::max(ramCache(), kCheckpoints * needs_.checkpoint);
    const size_t spare = leftOf(free(), needs_.total());
    // With no RAM cache, a hybrid model would reread the whole conversation at each turn.
    const size_t least = std::min(free() / 16, leftOf(limit(), needs_.required()) / 2);
    best_.options.context.ramCacheMiB = std::min(wanted, std::max(spare, least)) / kMiB;
  }

  const FitRequest& request_;
  const std::function<Needs(const Choice&)>& estimate_;
  Choice best_;
  Needs needs_;  // of `best_`
};

}  // namespace

Choice chooseOptions(const FitRequest& request,
                     const std::function<Needs(const Choice&)>& estimate) {
  return Fitter(request, estimate).run();
}

std::optional<Error> refusalOf(const Choice& choice, const Needs& needs, const Room& room) {
  if (needs.required() <= usable(room)) return std::nullopt;
  const ModelOptions& options = choice.options;
  std::string advice =
      "lower nCtx, nCtxTotal, nSeqMax or nUbatch, or set kCacheDtype and vCacheDtype to q8_0";
  std::vector<std::string> related = {"context.nCtx",        "context.nCtxTotal",
                                      "context.nSeqMax",     "context.nUbatch",
                                      "context.kCacheDtype", "context.vCacheDtype"};
  if (needs.weights + needs.other > usable(room)) {
    advice = "use a smaller model or quantization";
    related.clear();
  }
  if (options.useMlock || !options.useMmap) {
    advice += options.useMlock ? "; or turn useMlock off" : "; or turn useMmap on";
    related.emplace_back(options.useMlock ? "useMlock" : "useMmap");
  }
  return optionError("context",
                     "the model does not fit in memory: the KV cache would need " +
                         mebibytes(needs.cache) + ", weights that cannot be mapped " +
                         mebibytes(needs.weights) + " and buffers " +
                         mebibytes(needs.compute + needs.other) + ", and this process can use " +
                         mebibytes(usable(room)) + "; " + advice,
                     std::move(related))
      .withDetail("neededBytes", static_cast<int64_t>(needs.required()))
      .withDetail("limit", static_cast<int64_t>(usable(room)));
}

}  // namespace llamarunner
