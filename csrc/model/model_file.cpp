#include "model/model_file.h"

#include <set>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/hash.h"
#include "internals/model_internals.h"

namespace llamarunner {

ModelFile::ModelFile(const Source& source, const LoadPlan& plan)
    : source_(plan.isDryRun ? nullptr : source.shared_from_this()),
      fingerprint_(source.fingerprint()),
      statusTime_(source.statusTime()) {
  // Keeping these bytes for later would keep the model in memory twice.
  if (source_ && (plan.hashesFile || (source.isOnlyInMemory() && !plan.maps)))
    hashingBesideLoad_ = std::async([this] { contentHash(); });
}

void ModelFile::adopt(const llama_model* model) {
  std::set<ggml_backend_buffer_t> buffers;
  for (const ggml_tensor* tensor : internals::weights(model)) buffers.insert(tensor->buffer);
  for (ggml_backend_buffer_t buffer : buffers) {
    if (!buffer || ggml_backend_buffer_name(buffer) != std::string_view("CPU_Mapped")) continue;
    mappings_.emplace_back(
        std::span(static_cast<const std::byte*>(ggml_backend_buffer_get_base(buffer)),
                  ggml_backend_buffer_get_size(buffer)));
  }
  if (!hashingBesideLoad_.valid()) return;
  hashingBesideLoad_.get();
  if (mappings_.empty()) source_.reset();
}

bool ModelFile::hasChanged() const {
  if (hasChanged_ || source_->wasWritten()) return hasChanged_ = true;
  // Renaming or deleting the file does no harm, but looks like a `cp -p` of a file of the same size
  // and date, as in a store that dates everything alike.
  if (const int64_t now = source_->statusTime(); now != statusTime_) {
    if (source_->fingerprint() != fingerprint_) hasChanged_ = true;
    statusTime_ = now;
  }
  return hasChanged_;
}

void ModelFile::requireSameWeights() const {
  if (mappings_.empty()) return;
  if (hasChanged())
    throw modelError(source_->name() + " was overwritten while in use; load it again");
  if (std::ranges::any_of(mappings_, &MappingGuard::hasFaulted))
    throw modelError(source_->name() + " can no longer be read; load it again");
}

void ModelFile::hashTheRest() const {
  constexpr size_t kBlockBytes = size_t{1} << 18;
  for (; part_ < source_->partCount(); ++part_, position_ = 0) {
    for (; position_ < source_->size(part_); position_ += kBlockBytes) {
      throwIfCancelled();
      hash_ = hashBytes(source_->read(position_, kBlockBytes, part_), hash_.value_or(0));
    }
  }
}

std::optional<uint64_t> ModelFile::contentHash() const {
  const std::scoped_lock lock(hashMutex_);
  if (isHashed_) return hash_;
  try {
    if (source_ && !hasChanged()) hashTheRest();
    if (!source_ || hasChanged()) hash_.reset();
  } catch (const Error&) {
    hash_.reset();  // the model is still good, although its file cannot be read
  }
  isHashed_ = true;
  return hash_;
}

}  // namespace llamarunner
