// Windows lets no file shrink while it is mapped. Nothing here guards against a failing disk.
#include "os/mapping_guard.h"

namespace llamarunner {

struct MappingGuard::Entry {};

namespace {
MappingGuard::Entry noEntry;
}  // namespace

MappingGuard::MappingGuard() : entry_(noEntry) {}
MappingGuard::MappingGuard(std::span<const std::byte> /*memory*/) : entry_(noEntry) {}
MappingGuard::~MappingGuard() = default;
bool MappingGuard::hasFaulted() const { return false; }

}  // namespace llamarunner
