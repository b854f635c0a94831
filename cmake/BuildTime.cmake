# Keeps a build short. Most of its time would go on code that we never link, on reading the same
# headers for each small file, and on optimizing code that runs once for a model.
#
# A pattern is a regular expression for the end of a source's path, without `.cpp`.

# Takes the sources that match out of `target`, and sets `taken` to them.
function(take_sources target pattern)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  list(TRANSFORM sources PREPEND "${folder}/" REGEX "^[^/$]")
  set(taken ${sources})
  list(FILTER taken INCLUDE REGEX "/(${pattern})\\.cpp$")
  list(REMOVE_ITEM sources ${taken})
  set_property(TARGET ${target} PROPERTY SOURCES ${sources})
  set(taken ${taken} PARENT_SCOPE)
endfunction()

# Compiles the sources that match as one file, so their private names must differ. In a release
# build, `level` is the optimization flag.
function(compile_together target name level pattern)
  take_sources(${target} "${pattern}")
  set(folder "${CMAKE_BINARY_DIR}/together")
  set(options "$<$<CONFIG:Release>:${level}>" "$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>")
  set(text "")
  foreach(source ${taken})
    get_source_file_property(is_replaced "${source}" TARGET_DIRECTORY ${target} HEADER_FILE_ONLY)
    get_source_file_property(own "${source}" TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
    if(NOT is_replaced)
      # With the build folder's name in the text, ccache could not share it with another folder.
      string(REPLACE "${CMAKE_BINARY_DIR}/" "../" source "${source}")
      string(APPEND text "#include \"${source}\"\n")
    endif()
    if(own)
      list(APPEND options ${own})
    endif()
  endforeach()
  set(group "${folder}/${target}-${name}.cpp")
  file(CONFIGURE OUTPUT "${group}" CONTENT "${text}" @ONLY)
  target_sources(${target} PRIVATE "${group}")
  set_source_files_properties("${group}" TARGET_DIRECTORY ${target} PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

# Another commit of llama.cpp may have other files and names.
if(NOT LLAMARUNNER_LLAMA_CPP_DIR)
  # Its programs' flags, console and downloads.
  take_sources(llama-common "arg|console|debug|download|file-lock|hf-cache|imatrix-loader|llguidance|preset|subproc")
  foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
    get_target_property(libraries llama-common ${property})
    list(FILTER libraries EXCLUDE REGEX "cpp-httplib")
    set_property(TARGET llama-common PROPERTY ${property} ${libraries})
  endforeach()
  take_sources(mtmd "mtmd-helper-gen")

  target_compile_options(llama-common PRIVATE -w)  # several files define the same macro
  compile_together(llama-common formats -O1 "parsers/[^/]+|chat|chat-auto-.*|chat-diff-.*|json-schema-to-grammar")
  compile_together(llama-common parsing -O2 "jinja/(lexer|parser|runtime|string|value)|chat-peg-parser|peg-parser|trie|unicode")
  compile_together(llama-common json -O2 "json|chat-tts-norm")
  compile_together(llama-common set-up -O1 "common|fit|jinja/caps|json-schema|log|ngram-.*|reasoning-budget")
  compile_together(llama-common drafting -O2 "sampling|speculative")

  set_target_properties(llama mtmd PROPERTIES UNITY_BUILD OFF)
  compile_together(llama tables -O0 "unicode-data")
  compile_together(llama loading -O1 "llama|llama-(adapter|arch|chat|grammar|io|mmap|model.*|quant)")
  compile_together(llama models-1 -O1 "models/[a-fm-o][^/]*")
  compile_together(llama models-2 -O1 "models/[^a-fm-o][^/]*")
  compile_together(llama memory -O3 "llama-(batch|hparams|kv-cache.*|memory.*)")
  compile_together(llama steps -O2 "llama-(context|cparams|graph|impl|moe-cache|sampler)")
  compile_together(llama text -O2 "llama-vocab|unicode")

  compile_together(mtmd loading -O1 "mtmd|mtmd-(graph|model|subcontext)")
  compile_together(mtmd models -O1 "models/[^/]+")
  compile_together(mtmd decoding -O2 "mtmd-helper")
  compile_together(mtmd signals -O3 "mtmd-(audio|image)")
endif()

# A build for this CPU needs no kernels that it cannot run.
include(CheckCXXSymbolExists)
function(leave_out_unless macro variant)
  set(CMAKE_REQUIRED_FLAGS -march=native)
  check_cxx_symbol_exists(${macro} "" LLAMARUNNER_RUNS_${variant})
  if(NOT LLAMARUNNER_RUNS_${variant})
    take_sources(core "variant_${variant}")
    string(TOUPPER ${variant} name)
    target_compile_definitions(core PRIVATE LLAMARUNNER_WITHOUT_${name})
  endif()
endfunction()
if(GGML_NATIVE AND NOT LLAMARUNNER_PORTABLE AND NOT CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  leave_out_unless(__AVX512VNNI__ avx512_vnni)
  leave_out_unless(__AVXVNNI__ avx_vnni)
endif()

compile_together(core chat -O2 "csrc/(chat|templates)/[^/]+")
compile_together(core choosing -O3 "csrc/(grammar|sampling|speculation)/[^/]+")
compile_together(core running -O2 "csrc/(jobs|runtime|schedule)/[^/]+")
compile_together(core model -O2 "csrc/(base|devices|generated|media|model)/[^/]+")
compile_together(core os -O2 "csrc/os/[^/]+")  # apart, since windows.h defines many macros
compile_together(core internals -O3 "csrc/(hooks|internals|ops)/[^/]+")
compile_together(_native python -O2 "csrc/python/[^/]+")
