# The tests' C++ programs. A test asks for one by name: see support/programs.py.

set(csrc "${PROJECT_SOURCE_DIR}/csrc")
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

function(add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "FLAGS;LINKS")
  add_executable(${name} ${_UNPARSED_ARGUMENTS})
  # As one file, so that their headers are read once.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 CXX_STANDARD 20)
  target_include_directories(${name} PRIVATE "${csrc}")
  target_compile_options(${name} PRIVATE -O1 -UNDEBUG -D_GLIBCXX_ASSERTIONS ${_FLAGS})
  target_link_options(${name} PRIVATE ${_FLAGS})
  target_link_libraries(${name} PRIVATE ${_LINKS})
endfunction()

file(GLOB schedule CONFIGURE_DEPENDS "${csrc}/schedule/*.cpp")
add_program(simulation scheduling/simulation.cpp ${schedule})
add_program(simulation_sanitized scheduling/simulation.cpp ${schedule} FLAGS ${sanitizers})
add_program(step_meter scheduling/step_meter.cpp)
add_program(gpu_layers fitting/gpu_layers.cpp "${csrc}/model/fitting.cpp")
add_program(stress waiting/stress.cpp LINKS core ggml)

# A fuzzer has sanitized copies of the files that it tests, and takes the rest from the libraries.
function(add_fuzzer name)
  list(TRANSFORM ARGN PREPEND "${csrc}/" REGEX "^[a-z]")
  add_program(${name} ${ARGN} damage/${name}.cpp FLAGS -g1 -w ${sanitizers} LINKS core llama-common)
  target_include_directories(${name} PRIVATE "${LLAMARUNNER_ENGINE_SOURCE}/src")
  target_link_options(${name} PRIVATE LINKER:--allow-multiple-definition)
endfunction()
add_fuzzer(fuzz_states jobs/state_file.cpp model/source.cpp base/hash.cpp)
add_fuzzer(fuzz_grammars grammar/automaton.cpp grammar/grammar.cpp grammar/grammar_compiler.cpp
           grammar/rules.cpp grammar/stacks.cpp internals/gbnf.cpp
           "${LLAMARUNNER_ENGINE_SOURCE}/src/llama-grammar.cpp")

add_subdirectory(kernels)
add_custom_target(test_programs DEPENDS simulation step_meter gpu_layers)
