"""Inserts a few lines of our own into copies of llama.cpp's files, where it has no hook.

csrc/hooks/ has what those lines call. EngineHooks.cmake runs this, and compiles the copies.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Hook(NamedTuple):
    anchor: str
    """Code that the file holds once. Its spacing does not count."""
    code: str
    replaces: bool = False
    """Otherwise the code goes after the anchor."""

    def places(self, text: str) -> list[re.Match[str]]:
        return list(re.finditer(r"\s*".join(map(re.escape, self.anchor.split())), text))


_LOCK_ADAPTERS = "const std::scoped_lock adapter_lock(hooks::adapterListMutex());"
_CUDA_ABORT = 'GGML_ABORT(GGML_CUDA_NAME " error");'
_CUDA_UNLOCK = "if (ggml_cuda_lock_counter.fetch_sub("
_ADAPTER_LOOP = "*loras) { llama_adapter_lora_weight * lw = lora.first->get_weight("
_IS_ALONE = "ggml_backend_sched_get_n_backends(sched) == 1"


def _in_load_order(rest: str) -> Hook:
    loop = _ADAPTER_LOOP + rest
    return Hook(loop, loop.replace("*loras", "hooks::inLoadOrder(*loras)"), True)


HOOKS = {
    # Compute threads must not spin while another thread needs their core, and a failure on one
    # must not end the process.
    "ggml/src/ggml-cpu/ggml-cpu.c": [
        Hook("static struct ggml_state g_state = {0};", '\n#include "hooks/graph_failure.h"\n'),
        Hook(
            "& GGML_THREADPOOL_N_THREADS_MASK; if (n_threads == 1) { return; }",
            "if (wait_at_barrier(&tp->n_barrier, &tp->n_barrier_passed, n_threads, false)) "
            "llamarunner_leave_graph(); return;",
        ),
        Hook(
            "ggml_graph_compute_thread(void * data) {",
            "compute_or_fail(data); return 0; } static thread_ret_t compute_nodes(void * data) {",
        ),
        Hook(
            "ggml_threadpool_free(threadpool); }",
            "if (ret == GGML_STATUS_FAILED) llamarunner_rethrow_failure(cplan);",
        ),
    ],
    # Norms add up a row in several sums at once.
    "ggml/src/ggml-cpu/ops.cpp": [
        Hook('#include "ops.h"', '\n#include "hooks/row_sum.h"\n'),
        Hook(
            "for (int64_t i00 = 0; i00 < ne00; i00++) { sum += (ggml_float)(x[i00] * x[i00]); }",
            "sum = hooks::rowSum(ne00, [x](int64_t at) { return x[at] * x[at]; });",
            True,
        ),
        Hook(
            "ggml_vec_sum_f32(ne00, &sum, xf);",
            "sum = hooks::rowSum(ne00, [xf](int64_t at) { return xf[at]; });",
            True,
        ),
        # Each C library rounds `cosf` in its own way. Rounded from doubles, they agree.
        Hook("= cosf(theta) * mscale;", "= float(cos(double(theta))) * mscale;", True),
        Hook("= sinf(theta) * mscale;", "= float(sin(double(theta))) * mscale;", True),
    ],
    # A full GPU fails a call, and not the process.
    "ggml/src/ggml-cuda/ggml-cuda.cu": [
        Hook(_CUDA_ABORT, 'throw std::runtime_error(std::string("CUDA error: ") + msg);', True),
        Hook("std::atomic<int> ggml_cuda_lock_counter;", '\n#include "hooks/cuda_failure.h"\n'),
        Hook(
            "ggml_cuda_lock_counter.fetch_add(1, std::memory_order_relaxed);",
            "llamarunner::hooks::isCapturing = true;",
        ),
        Hook(_CUDA_UNLOCK, f"llamarunner::hooks::isCapturing = false; {_CUDA_UNLOCK}", True),
        Hook("ggml_backend_cuda_graph_compute,", "llamarunner::hooks::computeOrFail,", True),
    ],
    "src/llama-graph.cpp": [
        # Embedding needs no logits. The engine leaves them out only when it pools the vectors.
        Hook(
            "llm_graph_context::build_logits() const {",
            "if (cparams.embeddings) res->t_logits = nullptr;",
        ),
        # A context may ask for our kernels for more than the products of weights.
        Hook(
            "ggml_build_forward_expand(gf, res->t_logits); }",
            f"if (cparams.cb_eval_user_data && {_IS_ALONE}) "
            "hooks::claimRecurrentOps(*gf), hooks::claimScalings(*gf), "
            "hooks::claimOutput(res->t_logits), hooks::gatherProducts(*gf);",
        ),
        Hook(
            "ggml_flash_attn_ext_add_sinks(cur, sinks);",
            f"if (cparams.cb_eval_user_data) hooks::claimAttention(*cur, {_IS_ALONE});",
        ),
        Hook(
            "llm_graph_result::set_outputs(const llm_graph_params & params) {",
            "if (params.cparams.embeddings && params.cparams.cb_eval_user_data) "
            "hooks::claimEncoderOps(*gf);",
        ),
        # Streams with different adapters share a batch.
        Hook(
            "prec_policy.apply(res); if (w_s) { res = ggml_mul(ctx0, res, w_s); }",
            "if (!loras->empty()) res = hooks::addAdapters(ctx0, *w, cur, res);",
        ),
        Hook(
            "llm_graph_result::set_inputs(const llama_ubatch * ubatch) {",
            "hooks::startBatch(*ubatch);",
        ),
        # Sums must have the same order every time: of a batch's own tokens, and of adapters.
        Hook(
            "llm_graph_input_attn_no_cache::set_input(const llama_ubatch * ubatch) {",
            "hooks::orderTokens(self_attn_mask.raw, *ubatch); "
            "hooks::orderTokens(self_attn_mask_swa.raw, *ubatch);",
        ),
        _in_load_order("w); if (lw == nullptr) { continue; } const float adapter_scale"),
        _in_load_order("w); if (lw == nullptr) { continue; } const float alpha"),
        _in_load_order("tok_embd);"),
    ],
    # And of the cache's cells.
    "src/llama-kv-cache.cpp": [
        Hook(
            "const int64_t n_tps = n_tokens/n_stream;",
            "hooks::orderCells(*dst, rows ? attn_mask.rows : nullptr, *ubatch, v_cells, "
            "seq_to_stream);",
        ),
        # A dry run finds cells for each part of a batch. It must not purge those that have left a
        # sliding window, since it would not put them back for the earlier parts.
        Hook(
            '#include "llama-kv-cache.h"',
            '\n#include "base/scoped.h"\nstatic thread_local bool is_dry_run;\n',
        ),
        Hook("std::vector<state_t> states;", "const Scoped<bool> dry_run(is_dry_run, true);"),
        Hook("if (seq_pos_max_rm[s] == -1) { continue; }", "if (is_dry_run) continue;"),
    ],
    # A free cell must stay marked as holding no state. The graph that would have zeroed it may be
    # interrupted, and a new sequence would then start from the state of another.
    "src/llama-memory-recurrent.cpp": [
        Hook("cells[i].src = i;", "if (cells[i].is_empty()) cells[i].src = -1;")
    ],
    "src/models/gemma4.cpp": [
        Hook(
            "ggml_backend_tensor_set(out, packed.data(), 0, packed.size());",
            "hooks::orderLike(*out, *full, take);",
        )
    ],
    # A text's words are merged once each.
    "src/llama-vocab.cpp": [
        Hook('#include "llama-vocab.h"', '\n#include "hooks/word_memo.h"\n'),
        Hook("int final_prev_index = -1;", "hooks::WordMemo memo;"),
        Hook(
            "for (const auto & word : word_collection) { work_queue = llm_bigram_bpe::queue();",
            "if (memo.repeat(word, symbols_final, final_prev_index)) continue;",
        ),
    ],
    # A path is UTF-8, on Windows too.
    "src/llama-quant.cpp": [
        Hook('#include "llama-impl.h"', "\n#include <filesystem>\n"),
        Hook("std::ofstream(fname,", "std::ofstream(std::filesystem::u8path(fname),", True),
    ],
    # A cache takes no RAM until it is used.
    "src/llama-memory.cpp": [
        Hook("ggml_backend_buffer_clear(buf.get(), 0);", "hooks::clearLazily(buf.get());", True)
    ],
    # Adapters load on a thread of their own.
    "src/llama-adapter.cpp": [
        Hook(
            "model.loras.insert(",
            f"{_LOCK_ADAPTERS} hooks::adapterNumber(&adapter) = model.loras.size(); "
            "model.loras.insert(",
            True,
        )
    ],
    "src/llama-context.cpp": [
        Hook("llama_context::graph_max_nodes() const {", _LOCK_ADAPTERS),
        # Room for the nodes of hooks::addAdapters.
        Hook(
            "res += lora->get_n_nodes(); }",
            "if (!model.loras.empty()) res += 2 * model.n_tensors();",
        ),
    ],
    # A draft head must hear which rows were right even when the guesses were not its own.
    "common/speculative.cpp": [
        Hook(
            "common_speculative_impl * impl = spec->impl_last[seq_id];",
            "if (!impl) impl = spec->impls[0].get();",
        ),
    ],
    # A template prints lists and dictionaries as it does in Python.
    "common/jinja/parser.cpp": [
        Hook('#include "parser.h"', '\n#include "hooks/printed_value.h"\n'),
        Hook(
            'expect(token::close_expression, "Expected }}");',
            "result = std::make_unique<hooks::PrintedValue>(std::move(result));",
        ),
    ],
    # The rest limit a template's work: see csrc/hooks/template_limits.cpp.
    "common/jinja/runtime.cpp": [
        Hook("std::string message; try {", "return hooks::evaluate(*this, ctx);"),
        Hook("i < repeat; ++i) {", "hooks::grow(str.length() + 40 * str.parts.size());"),
        Hook(
            "i < filtered_items.size(); i++) {",
            "if (i > 0 && hooks::isLoopSpent(*this, scope)) break;",
        ),
        Hook('type: %s", v->type().c_str());', "return hooks::keywordArgument(k, v);"),
    ],
    "common/jinja/string.cpp": [
        Hook("string::str() const {", "hooks::touch(*this);"),
        Hook("string::equals(const string & other) const {", "hooks::touch(*this);"),
    ],
    "common/jinja/value.cpp": [
        Hook("i < stop; i += step) {", "hooks::grow(128);"),
        Hook("i > stop; i += step) {", "hooks::grow(128);"),
        Hook(
            "str.find(delim)) != std::string::npos && maxsplit != 0) {",
            "hooks::touch(str.size()); hooks::grow(128);",
        ),
        Hook("str.rfind(delim)) != std::string::npos && maxsplit != 0) {", "hooks::grow(128);"),
        Hook("if (old_str.empty()) {", "hooks::grow(new_str.size() * (str.size() + 1));"),
        Hook(
            "str.find(old_str, pos)) != std::string::npos) {",
            "hooks::touch(str.size()); hooks::grow(new_str.size());",
        ),
        Hook("if (is_val<value_int>(val_width)) {", "hooks::grow(val_width->as_int());"),
        Hook("std::getline(iss, line)) {", "hooks::grow(indent.size());"),
        Hook("value val_arr = arr[i];", "hooks::grow(delim.size());"),
        Hook("result += val_arr->as_string().str();", "hooks::grow(val_arr);"),
        Hook(
            "std::string filter_id, value input, const func_args & args) {", "hooks::grow(input);"
        ),
        Hook("const value & b, value_compare_op op) {", "hooks::touch(size_t{0});"),
        Hook(
            "const std::string_view key_sep, bool sort_keys) { "
            "auto indent_str = [indent, curr_lvl]() -> std::string {",
            "hooks::grow(size_t(std::max(indent, 0)) * (curr_lvl + 1));",
        ),
        Hook(
            'return (indent >= 0) ? "\\n" : ""; };',
            "hooks::grow(val); hooks::grow(item_sep.size() + key_sep.size());",
        ),
        Hook(
            "value_to_string_repr(const value & val) {",
            "const hooks::Nesting nesting; hooks::grow(val);",
        ),
        Hook("mark_used(const value & val, bool deep, int depth) {", "hooks::touch(size_t{0});"),
    ],
}


def faults(path: str, text: str) -> Iterator[str]:
    for hook in HOOKS[path]:
        if (count := len(hook.places(text))) != 1:
            yield f"{path} holds this {count} times, and not once: {hook.anchor}"


def hooked(path: str, text: str) -> str:
    places = [(hook.places(text)[0].span(), hook) for hook in HOOKS[path]]
    for (start, end), hook in sorted(places, reverse=True):
        text = f"{text[: start if hook.replaces else end]} {hook.code}{text[end:]}"
    heading = '#include "hooks/hooks.h"\nusing namespace llamarunner;\n#line 1\n'
    return heading + text if path.endswith(".cpp") else text


def main(source: str, copies: str, left_out: str) -> None:
    """Writes the copies of the files whose paths do not match `left_out`, and lists them."""
    paths = [path for path in HOOKS if not re.search(left_out, path)]
    texts = {
        p: Path(source, p).read_text("utf-8") if Path(source, p).exists() else "" for p in paths
    }
    if found := [fault for each in texts.items() for fault in faults(*each)]:
        sys.exit("\n".join(found))
    for path, text in texts.items():
        copy, wanted = Path(copies, path), hooked(path, text)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists() or copy.read_text("utf-8") != wanted:  # or it would be compiled again
            copy.write_text(wanted, "utf-8")
    print(*paths, sep=";", end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
