// The part of graph_failure.h that C cannot do. It is also compiled into each of ggml's CPU back
// ends, which are C++17.
#include <exception>
#include <map>
#include <mutex>

namespace {

struct LeftGraph {};

struct GraphFailures {
  std::mutex mutex;
  std::map<const void*, std::exception_ptr> byPlan;
};

GraphFailures& graphFailures() {
  static auto* all = new GraphFailures;
  return *all;
}

}  // namespace

extern "C" int llamarunner_try_graph(void (*compute)(void*), void* thread, const void* plan) {
  enum : char { kComputed, kThrew, kLeft };
  try {
    compute(thread);
    return kComputed;
  } catch (const LeftGraph&) {
    return kLeft;
  } catch (const std::exception&) {
    const std::scoped_lock lock(graphFailures().mutex);
    graphFailures().byPlan.emplace(plan, std::current_exception());
    return kThrew;
  }
}

extern "C" void llamarunner_leave_graph() { throw LeftGraph(); }  // NOLINT(*-exception-baseclass)

extern "C" void llamarunner_rethrow_failure(const void* plan) {
  const std::scoped_lock lock(graphFailures().mutex);
  if (const auto failure = graphFailures().byPlan.extract(plan))
    std::rethrow_exception(failure.mapped());
}
