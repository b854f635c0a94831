#include "ops/attention_op.h"

#include <llama-batch.h>
#include <llama-kv-cells.h>

#include <cstring>
#include <optional>
#include <unordered_map>
#include <utility>

#include "hooks/hooks.h"
#include "kernels/variant.h"
#include "ops/cpu_backend.h"

namespace llamarunner {
namespace {

// Where the address of a CellOrder lies among the op parameters of a mask or an attention.
constexpr int kOrder = kIsOurs - 2;

const CellOrder* orderOf(const ggml_tensor& tensor) {
  const CellOrder* order = nullptr;
  std::memcpy(static_cast<void*>(&order), &tensor.op_params[kOrder], sizeof(uintptr_t));
  return order;
}

void setOrder(ggml_tensor& tensor, const CellOrder* order) {
  std::memcpy(&tensor.op_params[kOrder], static_cast<const void*>(&order), sizeof(uintptr_t));
}

// The graph's input that a mask is made from. Some models add to it, or change its type.
ggml_tensor* inputOf(ggml_tensor* mask) {
  if (!mask || (mask->flags & GGML_TENSOR_FLAG_INPUT) != 0) return mask;
  if (mask->op != GGML_OP_ADD && mask->op != GGML_OP_CPY) return nullptr;
  for (ggml_tensor* source : {mask->src[0], mask->src[1]}) {
    if (source == mask || !ggml_are_same_shape(source, mask)) continue;
    if (ggml_tensor* input = inputOf(source)) return input;
  }
  return nullptr;
}

// An empty order, which lasts until this thread next fills the mask.
CellOrder& newOrder(const ggml_tensor& mask) {
  thread_local std::unordered_map<const ggml_tensor*, CellOrder> orders;
  return orders[&mask] = {};
}

// `place(token, column)` gives the cell in that column of the mask, if it is of the token's
// sequence.
template <class Place>
const CellOrder* makeOrder(CellOrder& order, int64_t columns, int64_t sliceTokens, int64_t tokens,
                           const llama_ubatch* batch, const Place& place) {
  std::vector<PlacedCell> cells;
  for (int64_t first = 0, end = 1; first < tokens; first = end++) {
    while (end % sliceTokens != 0 && (!batch || batch->seq_id[end][0] == batch->seq_id[first][0]))
      ++end;
    cells.clear();
    for (int32_t column = 0; column < columns; ++column) {
      if (const std::optional<PlacedCell> cell = place(first, column)) cells.push_back(*cell);
    }
    order.add(end - first, cells);
  }
  return &order;
}

int32_t cellIn(const ggml_tensor* cells, int64_t slice, int32_t column) {
  return cells ? rowOf<int32_t>(*cells, slice)[column] : column;
}

// For a mask that a model fills by itself, of whose cells we know nothing, and for none.
const CellOrder* orderByColumn(const Attention& attention) {
  const auto place = [&](int64_t token, int32_t column) -> std::optional<PlacedCell> {
    const int32_t cell = cellIn(attention.cells, token / attention.sliceTokens, column);
    return cell < 0 ? std::nullopt : std::optional(PlacedCell{{column}, column, cell});
  };
  return makeOrder(newOrder(attention.mask ? *attention.mask : attention.out), attention.width,
                   attention.sliceTokens, attention.tokens, nullptr, place);
}

class AttentionOp final : public OpHook {
 public:
  tensor_traits* get_tensor_traits(const ggml_tensor* op) override {
    const bool isOurs = op->op == GGML_OP_FLASH_ATTN_EXT && op->op_params[kIsOurs] != 0 &&
                        Attention{*op}.isSupported();
    return isOurs ? this : nullptr;
  }

  // The thread that has filled the graph's inputs calls this, before any computes.
  bool work_size(int threads, const ggml_tensor* op, size_t& size) override {
    const Attention attention{*op};
    const ggml_tensor* input = inputOf(op->src[3]);
    const CellOrder* order = input ? orderOf(*input) : nullptr;
    setOrder(*const_cast<ggml_tensor*>(op), order ? order : orderByColumn(attention));
    size = attention.scratchBytes(threads);
    return true;
  }

  bool compute_forward(ggml_compute_params* params, ggml_tensor* op) override {
    chosenVariant()->computeAttention({*op, orderOf(*op)}, workerOf(*params));
    return true;
  }
};

}  // namespace

ggml_backend_buffer_type_t attentionHook(ggml_backend_dev_t cpu) {
  return listEntryFor<AttentionOp>(cpu);
}

void hooks::orderCells(ggml_tensor& mask, const ggml_tensor* cells, const llama_ubatch& batch,
                       const std::vector<llama_kv_cells>& caches,
                       const std::vector<uint32_t>& cacheOfSequence) {
  if (mask.op_params[kIsOurs] == 0) return;
  const auto place = [&](int64_t token, int32_t column) -> std::optional<PlacedCell> {
    const llama_seq_id sequence = batch.seq_id[token][0];
    const llama_kv_cells& cache = caches[cacheOfSequence[sequence]];
    const int32_t cell = cellIn(cells, token / mask.ne[1], column);
    if (cell < 0 || !cache.seq_has(cell, sequence)) return std::nullopt;
    const llama_kv_cell_ext& spot = cache.ext_get(cell);
    return PlacedCell{{cache.pos_get(cell), spot.y, spot.x}, column, cell};
  };
  setOrder(mask, makeOrder(newOrder(mask), mask.ne[0], mask.ne[1], batch.n_tokens, &batch, place));
}

void hooks::orderTokens(ggml_tensor* mask, const llama_ubatch& batch) {
  if (!mask || mask->op_params[kIsOurs] == 0) return;
  const auto place = [&](int64_t token, int32_t column) -> std::optional<PlacedCell> {
    if (std::cmp_greater_equal(column, batch.n_tokens) ||
        batch.seq_id[column][0] != batch.seq_id[token][0]) {
      return std::nullopt;
    }
    return PlacedCell{{batch.pos[column]}, column, column};
  };
  setOrder(*mask,
           makeOrder(newOrder(*mask), mask->ne[0], batch.n_tokens, batch.n_tokens, &batch, place));
}

void hooks::orderLike(ggml_tensor& mask, const ggml_tensor& whole,
                      const std::vector<int32_t>& rows) {
  const CellOrder* wholeOrder = orderOf(whole);
  if (!wholeOrder) return;
  CellOrder& order = newOrder(mask);
  for (size_t first = 0, end = 1; first < rows.size(); first = end++) {
    const Stretch& stretch = wholeOrder->stretchOf(rows[first]);
    while (end < rows.size() && &wholeOrder->stretchOf(rows[end]) == &stretch) ++end;
    order.add(static_cast<int64_t>(end - first), stretch);
  }
  setOrder(mask, &order);
}

void hooks::claimAttention(ggml_tensor& op, bool isOnCpu) {
  op.op_params[kIsOurs] = 1;
  if (!Attention{op}.isSupported()) return;
  // A GPU has no use for the order of the cells.
  ggml_backend_buffer_t cache = wholeOf(op.src[1]).buffer;
  if (ggml_tensor* input = inputOf(op.src[3]))
    input->op_params[kIsOurs] |= isOnCpu || (cache && ggml_backend_buffer_is_host(cache));
  if (!isOnCpu) return;
  // The engine would copy all of a 32-bit cache to 16 bits at every step.
  for (const int operand : {1, 2}) {
    ggml_tensor* source = op.src[operand]->src[0];
    if (op.src[operand]->op == GGML_OP_CPY && source->type == GGML_TYPE_F32 &&
        source->nb[0] == sizeof(float)) {
      op.src[operand] = source;
    }
  }
}

}  // namespace llamarunner
