#include "internals/modules.h"

#include <ggml-backend-impl.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "os/system.h"

namespace llamarunner {
namespace {

namespace fs = std::filesystem;

// cmake/Portable.cmake gives these names.
constexpr std::string_view kPrefix = "libllamarunner-ggml";
constexpr std::string_view kCpu = "cpu-";

const fs::path& folder() {
  static const auto* const kFolder = new fs::path(
      fs::absolute(fileHolding(reinterpret_cast<void*>(&fileHolding))).parent_path() / "ggml");
  return *kFolder;
}

std::vector<std::string> moduleNames() {
  const std::string prefix = std::string(kPrefix) + "-";
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder(), ignored)) {
    const std::string stem = entry.path().stem().string();
    if (entry.path().extension() == kModuleSuffix && stem.starts_with(prefix)) {
      names.push_back(stem.substr(prefix.size()));
    }
  }
  std::erase(names, "base");
  std::ranges::sort(names);
  return names;
}

Library open(const std::string& name) {
  return openLibrary(folder() / (std::string(kPrefix) + "-" + name + std::string(kModuleSuffix)));
}

ggml_backend_reg_t startLibrary(void* library) {
  return reinterpret_cast<ggml_backend_init_t>(symbolOf(library, "ggml_backend_init"))();
}

// A globally loaded ggml would take our calls, and two versions corrupt each other's structures.
void refuseGlobalGgml() {
  const fs::path provider = fileHolding(reinterpret_cast<void*>(&ggml_init));
  if (provider.filename().string().starts_with(kPrefix)) return;
  throw engineError(provider.string() + " has made another ggml global in this process. Import " +
                    "llamarunner before it, or build llamarunner from source");
}

CpuModule chooseCpuModule() {
  if (kHasGlobalSymbols) refuseGlobalGgml();
  // All stay open until the end, so that what they depend on is loaded only once.
  std::vector<Library> opened;
  CpuModule best;
  int bestScore = 0;
  std::string cause = "there is none for this processor";
  for (const std::string& name : moduleNames()) {
    if (!name.starts_with(kCpu)) continue;
    try {
      void* library = opened.emplace_back(open(name)).get();
      const int score =
          reinterpret_cast<ggml_backend_score_t>(symbolOf(library, "ggml_backend_score"))();
      if (score <= bestScore) continue;
      best = {name.substr(kCpu.size()), library};
      bestScore = score;
    } catch (const Error& error) {
      cause = error.what();
      logWarning("a CPU back end cannot be loaded: " + cause);
    }
  }
  if (!best.handle) {
    throw engineError("no CPU back end in " + folder().string() + " can be loaded (" + cause +
                      "). Install llamarunner again");
  }
  for (Library& library : opened) {
    if (library.get() == best.handle) std::ignore = library.release();
  }
  return best;
}

}  // namespace

void* CpuModule::symbol(const char* name) const { return symbolOf(handle, name); }

ggml_backend_reg_t CpuModule::start() const { return startLibrary(handle); }

const CpuModule& cpuModule() {
  static const auto* const kModule = new CpuModule(chooseCpuModule());
  return *kModule;
}

std::vector<std::string> otherModules() {
  std::vector<std::string> names = moduleNames();
  std::erase_if(names, [](const std::string& name) { return name.starts_with(kCpu); });
  return names;
}

// Never closed, because a driver's threads may outlive any use of it.
ggml_backend_reg_t startModule(const std::string& name) {
  return startLibrary(open(name).release());
}

}  // namespace llamarunner
