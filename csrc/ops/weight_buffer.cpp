#include "ops/weight_buffer.h"

#include <ggml-backend-impl.h>
#include <ggml-impl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <deque>
#include <vector>

#include "kernels/variant.h"
#include "os/memory.h"

namespace llamarunner {
namespace {

constexpr size_t kAlignment = 64;

thread_local const Interleaving* loading = nullptr;
std::atomic<uint64_t> movedPanels = 0;

// A tensor's `extra`.
struct Panels {
  const std::byte* start;
  std::vector<std::byte> moved;
};

// A buffer's `context`.
struct Storage {
  void* memory;
  std::deque<Panels> tensors;
};

Storage& storageOf(ggml_backend_buffer_t buffer) { return *static_cast<Storage*>(buffer->context); }

size_t allocationSize(ggml_backend_buffer_type_t /*type*/, const ggml_tensor* tensor) {
  if (!suitsPanels(*tensor)) return ggml_nbytes(tensor);
  return tensor->ne[2] * matrixOf(*tensor).interleavedBytes();
}

void setTensor(ggml_backend_buffer_t buffer, ggml_tensor* tensor, const void* data, size_t offset,
               size_t size) {
  // Only the loader writes here, and only whole tensors.
  GGML_ASSERT(loading && offset == 0 && size == ggml_nbytes(tensor));
  auto* panels = static_cast<std::byte*>(tensor->data);
  const Matrix matrix = matrixOf(*tensor);
  for (int64_t expert = 0; expert < tensor->ne[2]; ++expert) {
    chosenVariant()->interleave(matrix,
                                static_cast<const std::byte*>(data) + (expert * tensor->nb[2]),
                                panels + (expert * matrix.interleavedBytes()));
  }
  tensor->extra = &storageOf(buffer).tensors.emplace_back(Panels{.start = panels});
  // The engine keeps the file mapped, and these pages would count as resident a second time.
  if (loading->isFromMapping) releasePages(data, size);
}

void getTensor(ggml_backend_buffer_t /*buffer*/, const ggml_tensor* tensor, void* data,
               size_t offset, size_t size) {
  if (tensor->view_src) {
    offset += tensor->view_offs;
    tensor = tensor->view_src;
  }
  const Matrix matrix = matrixOf(*tensor);
  std::vector<std::byte> row(matrix.rowBytes());
  for (size_t done = 0; done < size;) {
    const auto index = static_cast<int64_t>((offset + done) / row.size());
    extractRow(matrix, panelsOf(*tensor) + (index / matrix.rows * matrix.interleavedBytes()),
               index % matrix.rows, row.data());
    const size_t first = (offset + done) % row.size();
    const size_t count = std::min(row.size() - first, size - done);
    std::memcpy(static_cast<std::byte*>(data) + done, row.data() + first, count);
    done += count;
  }
}

void freeBuffer(ggml_backend_buffer_t buffer) {
  unmapPages(storageOf(buffer).memory, buffer->size);
  delete &storageOf(buffer);
}

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t size) {
  void* memory = mapPages(size);
  if (!memory) return nullptr;
  // The engine locks only buffers in its own layout.
  if (loading && loading->isLocked && !lockPages(memory, size)) {
    GGML_LOG_WARN("failed to mlock %zu bytes of weights: %s\n", size, std::strerror(errno));
  }
  const ggml_backend_buffer_i methods{
      .free_buffer = freeBuffer,
      .get_base = [](ggml_backend_buffer_t buffer) { return storageOf(buffer).memory; },
      .set_tensor = setTensor,
      .get_tensor = getTensor};
  return ggml_backend_buffer_init(type, methods, new Storage{.memory = memory}, size);
}

}  // namespace

Interleaving::Interleaving(bool fromMapping, bool locked, bool everyType)
    : isFromMapping(fromMapping), isLocked(locked), takesEveryType(everyType) {
  loading = this;
}

Interleaving::~Interleaving() { loading = nullptr; }

bool Interleaving::isUnderWay() { return loading != nullptr; }

bool Interleaving::takes(const ggml_tensor& weight) {
  constexpr std::array kCopiedByTheEngine{GGML_TYPE_Q4_0, GGML_TYPE_Q4_K, GGML_TYPE_IQ4_NL,
                                          GGML_TYPE_MXFP4};
  return loading && suitsPanels(weight) &&
         (loading->takesEveryType || std::ranges::count(kCopiedByTheEngine, weight.type) > 0);
}

ggml_backend_buffer_type makeWeightBufferType(ggml_backend_dev_t device, void* context) {
  return {.iface = {.get_name = [](ggml_backend_buffer_type_t) { return "CPU_PANELS"; },
                    .alloc_buffer = allocate,
                    .get_alignment = [](ggml_backend_buffer_type_t) { return kAlignment; },
                    .get_alloc_size = allocationSize},
          .device = device,
          .context = context};
}

bool isWeightBuffer(ggml_backend_buffer_type_t type) {
  return type->iface.alloc_buffer == allocate;
}

bool suitsPanels(const ggml_tensor& tensor) {
  return hasPanelLayout(matrixOf(tensor)) && tensor.ne[2] > 0 && tensor.ne[3] == 1;
}

const std::byte* panelsOf(const ggml_tensor& tensor) {
  if (!tensor.extra || !tensor.buffer || tensor.buffer->iface.free_buffer != freeBuffer)
    return nullptr;
  return static_cast<const Panels*>(tensor.extra)->start;
}

void restoreEngineLayout(const ggml_tensor& tensor) {
  const std::byte* start = panelsOf(tensor);
  if (!start || start != tensor.data) return;
  Panels& panels = *static_cast<Panels*>(tensor.extra);
  panels.moved.assign(start, start + allocationSize(nullptr, &tensor));
  panels.start = panels.moved.data();
  ++movedPanels;
  getTensor(tensor.buffer, &tensor, tensor.data, 0, ggml_nbytes(&tensor));
}

uint64_t layoutChanges() { return movedPanels; }

}  // namespace llamarunner
