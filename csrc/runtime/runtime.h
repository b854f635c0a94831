#pragma once

#include "chat/formatter.h"
#include "grammar/grammar_compiler.h"
#include "media/projector.h"
#include "model/embedding_contexts.h"
#include "model/memory_estimate.h"
#include "runtime/executor.h"
#include "runtime/prefix_exchange.h"

namespace llamarunner {

// Everything that belongs to one loaded model, the threads that prepare its calls included.
struct Runtime {
  Runtime(const Source& source, const Fitted& fitted, const std::atomic<bool>& closingFlag,
          Mailbox<Handover>& inbox);
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  std::shared_ptr<Projector> projector() const;
  void setProjector(std::shared_ptr<Projector> loaded);

  // Any thread may use these.
  const std::atomic<bool>& closing;
  const ModelOptions options;
  const Room roomLeft;  // beside this model
  const Model model;
  const ContextSettings settings;
  const ChatFormatter formatter;
  const GrammarCompiler grammars;
  EmbeddingContexts embeddingContexts;
  PrefixExchange prefixes;

  // The engine thread's. Null if the model cannot generate, and in a dry run.
  const std::unique_ptr<BatchRunner> batches;
  StatusBoard board;
  // Large calls have threads of their own, so that however many there are, small ones get through.
  std::optional<ThreadPool> smallCalls;
  std::optional<ThreadPool> largeCalls;
  std::optional<ThreadPool> loader;
  Executor executor;

 private:
  mutable std::mutex projectorMutex_;
  std::shared_ptr<Projector> projector_;
};

}  // namespace llamarunner
