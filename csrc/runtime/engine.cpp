#include "runtime/engine.h"

#include <set>

#include "os/memory.h"
#include "os/system.h"
#include "os/thread.h"
#include "runtime/methods.h"

namespace llamarunner {

// llama.cpp's regexes recurse over the output, and its reply parsers too.
constexpr size_t kStackBytes = size_t{64} << 20;

struct Engine::State {
  const CallPtr loading = std::make_shared<Call>();
  const CallPtr closed = std::make_shared<Call>();
  std::atomic<bool> closing = false;
  Mailbox<Handover> inbox;
  std::mutex mutex;
  Runtime* runtime = nullptr;  // while it takes calls

  void close() {
    closing = true;
    inbox.close();
  }

  void setRuntime(Runtime* next) {
    const std::scoped_lock lock(mutex);
    runtime = next;
  }

  void run(const std::string& options, std::shared_ptr<const Source> source);
};

namespace {

// The engines whose threads still hold a model.
struct Registry {
  std::mutex mutex;
  std::condition_variable changed;
  std::set<Engine::State*> engines;

  static Registry& get() {
    // Never destroyed, and a forked child, which has none of the threads, gets a new one.
    static Registry* current = [] {
      onFork(nullptr, nullptr, [] { current = new Registry; });
      return new Registry;
    }();
    return *current;
  }

  void remove(Engine::State* engine) {
    const std::scoped_lock lock(mutex);
    engines.erase(engine);
    changed.notify_all();
  }
};

}  // namespace

void Engine::State::run(const std::string& options, std::shared_ptr<const Source> source) {
  std::optional<Runtime> loaded;
  guarded(*loading, [&] {
    const CancelScope scope([this] { return closing.load(); });
    loaded.emplace(*source, fitModel(*source, fromJson<LoadParams>(options)), closing, inbox);
  });
  source.reset();
  if (loaded) {
    setRuntime(&*loaded);
    loading->finish();
    loaded->executor.run();
    setRuntime(nullptr);
    loaded.reset();
  }
  trimHeap();  // or the vocabulary's many small blocks would stay with this thread's arena
  closed->finish();
  Registry::get().remove(this);
}

Engine::Engine(std::string options, std::shared_ptr<const Source> source)
    : state_(std::make_shared<State>()), owner_(processId()) {
  Registry& registry = Registry::get();
  const std::scoped_lock lock(registry.mutex);
  startThread("llamarunner", kStackBytes,
              [state = state_, options = std::move(options), source = std::move(source)]() mutable {
                state->run(options, std::move(source));
              });
  registry.engines.insert(state_.get());
}

Engine::~Engine() {
  // A forked child has the memory but not the threads, and their locks may be held for ever.
  if (processId() == owner_) state_->close();
}

CallPtr Engine::loading() const { return state_->loading; }

CallPtr Engine::submit(const std::string& method, std::string params,
                       std::shared_ptr<const Source> source, CacheScope scope) {
  auto call = std::make_shared<Call>(std::move(scope));
  const std::scoped_lock lock(state_->mutex);
  guarded(*call, [&] {
    if (state_->closing || !state_->runtime) throw closedError();
    submitCall(*state_->runtime, call, method, std::move(params), std::move(source));
  });
  return call;
}

CallPtr Engine::close() {
  state_->close();
  return state_->closed;
}

void Engine::closeAll() {
  Registry& registry = Registry::get();
  std::unique_lock lock(registry.mutex);
  for (State* engine : registry.engines) engine->close();
  registry.changed.wait(lock, [&] { return registry.engines.empty(); });
}

}  // namespace llamarunner
