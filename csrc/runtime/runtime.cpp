#include "runtime/runtime.h"

#include "runtime/description.h"

namespace llamarunner {

constexpr size_t kPreparationThreads = 4;
// Tokenizers, templates and grammars recurse on users' input. Each bounds its depth to fit this.
constexpr size_t kPreparationStackBytes = size_t{32} << 20;
constexpr size_t kLoaderStackBytes = size_t{8} << 20;

Runtime::Runtime(const Source& source, const Fitted& fitted, const std::atomic<bool>& closingFlag,
                 Mailbox<Handover>& inbox)
    : closing(closingFlag),
      options(fitted.options),
      roomLeft(fitted.roomLeft),
      model(source, fitted.plan),
      settings(model.get(), options.context),
      formatter(model),
      grammars(model.vocabulary()),
      embeddingContexts(model, settings, roomLeft.limit),
      batches(model.canGenerate() && !options.dryRun
                  ? std::make_unique<BatchRunner>(model, settings, options.context)
                  : nullptr),
      board(describe(model, fitted, settings, batches ? &batches->context() : nullptr)),
      smallCalls(std::in_place, "llamarunner-pre", kPreparationThreads, kPreparationStackBytes),
      largeCalls(std::in_place, "llamarunner-big", kPreparationThreads, kPreparationStackBytes),
      loader(std::in_place, "llamarunner-ldr", 1, kLoaderStackBytes),
      executor(batches.get(), settings, size_t{options.context.ramCacheMiB} << 20,
               {closing, inbox, board, *largeCalls}) {}

// The threads go first, because their work uses everything else.
Runtime::~Runtime() {
  smallCalls.reset();
  largeCalls.reset();
  loader.reset();
}

std::shared_ptr<Projector> Runtime::projector() const {
  const std::scoped_lock lock(projectorMutex_);
  return projector_;
}

void Runtime::setProjector(std::shared_ptr<Projector> loaded) {
  board.setModalities(loaded->modalities());
  const std::scoped_lock lock(projectorMutex_);
  std::swap(projector_, loaded);  // the old one is freed outside the lock
}

}  // namespace llamarunner
