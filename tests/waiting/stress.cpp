// Calls an engine from several threads at once, cancels at random, and closes or drops it while it
// is busy. Arguments: a model, its projector, an adapter, and a picture in base64. Prints how many
// calls of each method were answered.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <list>
#include <map>
#include <random>
#include <thread>

#include "devices/devices.h"
#include "ops/kernel_registry.h"
#include "runtime/engine.h"

using namespace llamarunner;
using namespace std::chrono_literals;

struct Example {
  std::string method;
  std::string params;
  const char* file = nullptr;
};

std::shared_ptr<const Source> sourceAt(const char* path) {
  if (!path) return nullptr;
  const int descriptor = open(path, O_RDONLY);
  auto source = std::make_shared<Source>(path, std::vector{descriptor}, 0);
  close(descriptor);
  return source;
}

// Returns the last reply, or nothing if the call is given up after `patience`.
std::optional<Reply> await(Call& call, Clock::duration patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  const auto doorbell = std::make_shared<Doorbell>();
  while (Clock::now() < deadline) {
    std::optional<Reply> reply = call.poll();
    if (reply && reply->last) return reply;
    if (reply) continue;
    call.watch(doorbell, 0);
    std::this_thread::sleep_for(1ms);
    doorbell->drain();
  }
  call.cancel();
  return std::nullopt;
}

std::vector<Example> examples(char** arguments) {
  std::string words;
  while (words.size() < 70'000) words += "the quick fox ";
  const auto text = [&](size_t length) { return '"' + words.substr(0, length) + '"'; };
  const std::string chat = R"({"messages": [{"role": "user", "content": )";
  return {
      {"createGenerationStream", R"({"maxGeneratedTokens": 20, "prompt": )" + text(300) + "}"},
      {"createGenerationStream",
       R"({"prompt": "a", "maxGeneratedTokens": 20, "lora": [{"id": 0}]})"},
      {"createGenerationStream", R"({"prompt": "b", "grammar": "root ::= [a-z]{8}"})"},
      {"createChatStream", chat + R"("Hi"}], "maxGeneratedTokens": 8,
          "tools": [{"function": {"name": "f"}}]})"},
      {"createChatStream", chat + R"([{"type": "image", "data": ")" + arguments[4] +
                               R"("}]}], "maxGeneratedTokens": 4, "cachePrompt": false})"},
      {"formatChat", chat + text(70'000) + "}]}"},
      {"formatChat", chat + R"("a"}], "chatTemplate": "{{ strftime_now('%Y') }}{{ messages }}"})"},
      {"tokenize", R"({"text": )" + text(70'000) + "}"},
      {"detokenize", R"({"tokens": [50, 51]})"},
      {"embed", R"({"inputs": ["a", )" + text(100) + "]}"},
      {"embed", R"({"truncate": true, "inputs": [)" + text(2000) + "]}"},
      {"evaluate", R"({"output": "logprobs", "prompt": )" + text(50) + "}"},
      {"saveState", R"({"prompt": )" + text(50) + "}"},
      {"loadAdapter", "{}", arguments[3]},
      {"loadProjector", "{}", arguments[2]},
      {"loadDraftModel", "{}", arguments[1]},
      {"info", "{}"},
      {"metrics", "{}"},
  };
}

int main(int /*count*/, char** arguments) {
  startEngineLibrary();
  registerKernels();
  const std::vector<Example> calls = examples(arguments);
  std::mutex mutex;
  std::map<std::string, size_t> answered;
  for (unsigned round = 0; round < 4; ++round) {
    Engine engine(R"({"context": {"nCtx": 520, "nCtxTotal": 768, "nSeqMax": 3, "nThreads": 1,
                                  "speculation": true, "ramCacheMiB": 1}})",
                  sourceAt(arguments[1]));
    if (await(*engine.loading(), 1h).value().error) return 1;
    const std::string endless =
        R"({"prompt": "a", "maxGeneratedTokens": -1, "contextOverflow": "shift"})";
    const CallPtr unread = engine.submit("createGenerationStream", endless, nullptr);
    std::list<std::jthread> callers;
    for (unsigned caller = 0; caller < 4; ++caller) {
      callers.emplace_back([&, random = std::mt19937(4 * round + caller)]() mutable {
        for (int made = 0; made < 40; ++made) {
          const Example& example = calls[random() % calls.size()];
          const CallPtr call =
              engine.submit(example.method, example.params, sourceAt(example.file));
          if (round == 3 && made == 20) engine.close();
          const auto reply = await(*call, random() % 4 == 0 ? 1ms * (random() % 50) : 1h);
          const std::scoped_lock lock(mutex);
          answered[example.method] += reply && !reply->error;
        }
      });
    }
    callers.clear();
    for (const Example& each : calls) engine.submit(each.method, each.params, sourceAt(each.file));
  }
  Engine::closeAll();
  for (const auto& [method, count] : answered) std::printf("%s %zu\n", method.c_str(), count);
}
