# Inserts a few lines of our own into llama.cpp, where it has no hook. csrc/internals/hooks.h declares
# what they call. The engine's tree stays as it is: a copy of each file is compiled in its place.

# The arguments after `sha256` are pairs: a text that the file holds once, and what to add after it.
function(insert_hooks target path sha256)
  set(original "${LLAMARUNNER_ENGINE_SOURCE}/${path}")
  file(SHA256 "${original}" found)
  if(NOT found STREQUAL sha256 AND NOT LLAMARUNNER_LLAMA_CPP_DIR)
    message(FATAL_ERROR "${path} has changed. Check its hooks, then set its hash to ${found}")
  endif()
  file(READ "${original}" text)
  math(EXPR last "${ARGC} - 2")
  foreach(index RANGE 3 ${last} 2)
    math(EXPR next "${index} + 1")
    string(FIND "${text}" "${ARGV${index}}" first_place)
    string(FIND "${text}" "${ARGV${index}}" last_place REVERSE)
    if(first_place EQUAL -1 OR NOT first_place EQUAL last_place)
      message(FATAL_ERROR "${path} must hold this once: ${ARGV${index}}")
    endif()
    string(REPLACE "${ARGV${index}}" "${ARGV${index}} ${ARGV${next}}" text "${text}")
  endforeach()

  set(copy "${CMAKE_BINARY_DIR}/hooked/${path}")
  if(path MATCHES "cpp$")
    string(PREPEND text "#include \"hooks.h\"\nusing namespace llamarunner;\n#line 1\n")
  endif()
  file(WRITE "${copy}.new" "${text}")
  file(COPY_FILE "${copy}.new" "${copy}" ONLY_IF_DIFFERENT)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${original}")
  cmake_path(GET original PARENT_PATH folder)
  target_sources(${target} PRIVATE "${copy}")
  set_source_files_properties("${original}" TARGET_DIRECTORY ${target} PROPERTIES HEADER_FILE_ONLY ON)
  set(search -iquote)
  if(path MATCHES "cu$")
    set(search -I)  # nvcc has only this one
  endif()
  set_source_files_properties("${copy}" TARGET_DIRECTORY ${target} PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS "${search}${folder};${search}${PROJECT_SOURCE_DIR}/csrc/internals")
endfunction()

# Compute threads must not spin while another thread needs their core, and a failure on one must not
# end the process. A portable build has a target for each kind of CPU.
get_property(cpu_backends TARGET ggml PROPERTY MANUALLY_ADDED_DEPENDENCIES)
list(FILTER cpu_backends INCLUDE REGEX "^ggml-cpu-")
foreach(backend ggml-cpu ${cpu_backends})
  if(TARGET ${backend} AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    insert_hooks(${backend} ggml/src/ggml-cpu/ggml-cpu.c
      96b330bd3214bf8d6cb26d42bb667b392f80193e9bb9875579ed4246f90451a3
      "static struct ggml_state g_state = {0};" "\n#include \"graph_failure.h\""
      "& GGML_THREADPOOL_N_THREADS_MASK;\n    if (n_threads == 1) {\n        return;\n    }"
        "if (wait_at_barrier(&tp->n_barrier, &tp->n_barrier_passed, n_threads, false)) llamarunner_leave_graph(); return;"
      "ggml_graph_compute_thread(void * data) {" "return compute_or_fail(data); } static void * compute_nodes(void * data) {"
      "ggml_threadpool_free(threadpool);\n    }" "if (ret == GGML_STATUS_FAILED) llamarunner_rethrow_failure(cplan);")
    target_sources(${backend} PRIVATE "${PROJECT_SOURCE_DIR}/csrc/internals/graph_failure.cpp")
  endif()
endforeach()

# A full GPU fails a call, and not the process.
if(TARGET ggml-cuda)
  insert_hooks(ggml-cuda ggml/src/ggml-cuda/ggml-cuda.cu
    4c48e732193316500715ef10ef7db752367c9a9d9cbb0cd72dde1720f077c121
    "// abort with GGML_ABORT to get a stack trace"
      "\nthrow std::runtime_error(std::string(\"CUDA error: \") + msg);"
    "static std::atomic<int> ggml_cuda_lock_counter;" "\n#include \"cuda_failure.h\""
    "ggml_cuda_lock_counter.fetch_add(1, std::memory_order_relaxed);" "llamarunner::hooks::isCapturing = true;"
    "// CUDA graph has been captured" "\nllamarunner::hooks::isCapturing = false;"
    "/* .graph_compute           = */" "llamarunner::hooks::computeOrFail, //")
endif()

# Embedding needs no logits. The engine leaves them out only when it pools the vectors itself.
# And a context may ask for our kernels for attention, recurrent layers and mixing experts.
insert_hooks(llama src/llama-graph.cpp
  995eb5cb26f9ace83b572d5807b7b9d0149964d60b5acbaca8fe3ee374ddc729
  "llm_graph_context::build_logits() const {" "if (cparams.embeddings) res->t_logits = nullptr;"
  "ggml_build_forward_expand(gf, res->t_logits);\n    }"
    "if (cparams.cb_eval_user_data && ggml_backend_sched_get_n_backends(sched) == 1) hooks::claimRecurrentOps(*gf), hooks::claimScalings(*gf);"
  "ggml_flash_attn_ext_add_sinks(cur, sinks);"
    "if (cparams.cb_eval_user_data) hooks::claimAttention(*cur, ggml_backend_sched_get_n_backends(sched) == 1);")

# A cache takes no RAM until it is used.
insert_hooks(llama src/llama-memory.cpp
  e6d1397c55be1517fdddaa13ea6d8661b8b8c3393a74f50967ecf1517eceef33
  "#include \"llama-memory.h\"" "\n#include \"lazy_clear.h\""
  "// initialize the buffer to avoid NaNs in the padding" "\nif (!hooks::clearLazily(buf.get()))")

# Adapters load on a thread of their own.
set(lock_adapters "const std::scoped_lock adapter_lock(hooks::adapterListMutex());")
insert_hooks(llama src/llama-adapter.cpp
  1b8c87dabcdfdb1f8f663ac8802e943c581e984259a0154506c068902d544498
  "// register adapter with model" "\n${lock_adapters}")
insert_hooks(llama src/llama-context.cpp
  ff55e24811e890f8bce2f91bdfd36249f22477f64a0621037a807103abfd012d
  "llama_context::graph_max_nodes() const {" "${lock_adapters}")

# A confined process can open no path: see csrc/model/descriptor_path.h.
set(open_by_descriptor "\n#include \"../model/descriptor_path.h\"\n#define open_ifstream_binary openStream\n")
insert_hooks(mtmd tools/mtmd/mtmd.cpp
  f4f22fcecb2fe9576d72c6f4cd11af778764d5ba78d3ce6988711aed05a96ce3
  "#include \"mtmd-impl.h\"" "${open_by_descriptor}")
insert_hooks(mtmd tools/mtmd/mtmd-model.cpp
  99a0a87c2ce6e88d2a22888721572329febe5182b6e36ec51480196ce753fa93
  "#include \"mtmd-impl.h\"" "${open_by_descriptor}")

# A draft head must hear which rows were right even when the guesses were not its own.
insert_hooks(llama-common common/speculative.cpp
  ab150e0056a80b6eff0b7ec51e2a4b402457eddca999fbdb468843d890b29557
  "common_speculative_impl * impl = spec->impl_last[seq_id];" "if (!impl) impl = spec->impls[0].get();")

# Templates run on several threads, and `localtime` has one buffer for all.
set(lock_time "const std::scoped_lock time_lock(hooks::localTimeMutex());")
insert_hooks(llama-common common/chat.cpp
  4c96c205faa20d6d0d8a739c469651a845cdb6eb55dd01d27b11375367729317
  "time_point & now, const std::string & format) {" "${lock_time}")

# A template prints lists and dictionaries as it does in Python.
insert_hooks(llama-common common/jinja/parser.cpp
  1c28d2fff4b7a5d95e47d1aca4360d1f9489229e31f29c2986438cde7cfa811f
  "#include \"parser.h\"" "\n#include \"printed_value.h\""
  "expect(token::close_expression, \"Expected }}\");"
    "result = std::make_unique<hooks::PrintedValue>(std::move(result));")

# Templates are metered: see csrc/internals/template_limits.cpp.
insert_hooks(llama-common common/jinja/runtime.cpp
  483c78c36f3149484b78e51e3e8934f7256897d9875c8f74730efd491234fd7a
  "std::string message;\n    try {" "return hooks::evaluate(*this, ctx);"
  "i < repeat; ++i) {" "hooks::grow(str.length() + 40 * str.parts.size());"
  "i < filtered_items.size(); i++) {" "if (i > 0 && hooks::isLoopSpent(*this, scope)) break;"
  "type: %s\", v->type().c_str());" "return hooks::keywordArgument(k, v);")
insert_hooks(llama-common common/jinja/string.cpp
  72ca75ef67da1f51d47741722e63913791069493867c42a4578dc3d78ebaba39
  "string::str() const {" "hooks::touch(*this);"
  "string::equals(const string & other) const {" "hooks::touch(*this);")
insert_hooks(llama-common common/jinja/value.cpp
  bb4755fbf97f3f477171bca598c79ee576436c35bb181de07a2e77f1d76c5416
  "char buf[100];" "${lock_time}"
  "i < stop; i += step) {" "hooks::grow(128);"
  "i > stop; i += step) {" "hooks::grow(128);"
  "str.find(delim)) != std::string::npos && maxsplit != 0) {" "hooks::touch(str.size()); hooks::grow(128);"
  "str.rfind(delim)) != std::string::npos && maxsplit != 0) {" "hooks::grow(128);"
  "if (old_str.empty()) {" "hooks::grow(new_str.size() * (str.size() + 1));"
  "str.find(old_str, pos)) != std::string::npos) {" "hooks::touch(str.size()); hooks::grow(new_str.size());"
  "if (is_val<value_int>(val_width)) {" "hooks::grow(val_width->as_int());"
  "std::getline(iss, line)) {" "hooks::grow(indent.size());"
  "value val_arr = arr[i];" "hooks::grow(delim.size());"
  "result += val_arr->as_string().str();" "hooks::grow(val_arr);"
  "std::string filter_id, value input, const func_args & args) {" "hooks::grow(input);"
  "const value & b, value_compare_op op) {" "hooks::touch(size_t{0});"
  "const std::string_view key_sep, bool sort_keys) {\n    auto indent_str = [indent, curr_lvl]() -> std::string {"
    "hooks::grow(size_t(std::max(indent, 0)) * (curr_lvl + 1));"
  "return (indent >= 0) ? \"\\n\" : \"\";\n    };" "hooks::grow(val); hooks::grow(item_sep.size() + key_sep.size());"
  "value_to_string_repr(const value & val) {" "const hooks::Nesting nesting; hooks::grow(val);"
  "mark_used(const value & val, bool deep, int depth) {" "hooks::touch(size_t{0});")
