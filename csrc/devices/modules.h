// In a portable build, ggml's back ends are modules in the package's own folder. ggml's loader is
// not used, because it also looks in the working directory and at GGML_BACKEND_PATH.
#pragma once

#include <ggml-backend.h>

#include <string>
#include <vector>

namespace llamarunner {

// Loads the best variant for this processor. Throws, with the cause, if none can be loaded.
ggml_backend_reg_t loadCpuModule();

// A symbol of that variant. Throws if it has none.
void* cpuModuleSymbol(const char* name);

// The modules other than the CPU's, such as "blas" or "vulkan".
std::vector<std::string> otherModules();

// Null if it found nothing to run on. Throws if the file cannot be loaded.
ggml_backend_reg_t loadModule(const std::string& name);

}  // namespace llamarunner
