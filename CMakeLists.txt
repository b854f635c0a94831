cmake_minimum_required(VERSION 3.25)
project(llamarunner LANGUAGES C CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
include(cmake/Engine.cmake)

# The core knows nothing of Python.
file(GLOB core_sources CONFIGURE_DEPENDS csrc/*/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/csrc/python/")
add_library(core STATIC ${core_sources})
target_compile_features(core PUBLIC cxx_std_20)
target_compile_options(core PUBLIC -Wall -Wextra -Wno-missing-field-initializers)
# GCC 12 raises these inside its own string and vector.
target_compile_options(core PUBLIC $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-stringop-overflow>)
target_compile_definitions(core PRIVATE LLAMARUNNER_ENGINE_COMMIT="${LLAMARUNNER_ENGINE_COMMIT}")
target_include_directories(core PUBLIC csrc)
# llama.h leaves out the grammar's state, the cache's kind and the model's shape.
target_include_directories(core SYSTEM PRIVATE "${LLAMARUNNER_ENGINE_SOURCE}/src"
                                               "${LLAMARUNNER_ENGINE_SOURCE}/vendor")
# Only for these, because ggml has a common.h too.
file(GLOB ggml_insiders CONFIGURE_DEPENDS csrc/devices/*.cpp csrc/kernels/*.cpp)
set_source_files_properties(${ggml_insiders} PROPERTIES COMPILE_OPTIONS
  "-isystem${LLAMARUNNER_ENGINE_SOURCE}/ggml/src;-isystem${LLAMARUNNER_ENGINE_SOURCE}/ggml/src/ggml-cpu")
target_link_libraries(core PRIVATE llama-common mtmd)
set_target_properties(core PROPERTIES CXX_SCAN_FOR_MODULES OFF EXPORT_COMPILE_COMMANDS ON)

pybind11_add_module(_native NO_EXTRAS csrc/python/bindings.cpp)
target_link_libraries(_native PRIVATE core)
set_target_properties(_native PROPERTIES CXX_SCAN_FOR_MODULES OFF EXPORT_COMPILE_COMMANDS ON)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # Hidden symbols cannot clash with another llama.cpp in the process. See source.cpp for the wraps.
  target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL LINKER:--wrap=ggml_fopen
                      LINKER:--wrap=_ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode)
endif()

install(TARGETS _native LIBRARY DESTINATION llamarunner)
install(FILES "${LLAMARUNNER_ENGINE_SOURCE}/LICENSE" DESTINATION llamarunner/licenses RENAME llama.cpp)
install(FILES "${LLAMARUNNER_ENGINE_SOURCE}/licenses/LICENSE-jsonhpp" DESTINATION llamarunner/licenses
        RENAME nlohmann-json)
install(FILES "${LLAMARUNNER_ENGINE_SOURCE}/vendor/cpp-httplib/LICENSE" DESTINATION llamarunner/licenses
        RENAME cpp-httplib)

# Installs the comment of a vendored header that holds `phrase`, as that library's licence.
function(install_licence_comment name header phrase)
  file(READ "${LLAMARUNNER_ENGINE_SOURCE}/vendor/${header}" text)
  string(FIND "${text}" "${phrase}" at)
  if(at EQUAL -1)
    message(FATAL_ERROR "${header} no longer holds its licence")
  endif()
  string(SUBSTRING "${text}" 0 ${at} before)
  string(FIND "${before}" "/*" start REVERSE)
  string(SUBSTRING "${text}" ${start} -1 text)
  string(FIND "${text}" "*/" end)
  string(SUBSTRING "${text}" 0 ${end} text)
  file(WRITE "${CMAKE_BINARY_DIR}/licenses/${name}" "${text}*/\n")
  install(FILES "${CMAKE_BINARY_DIR}/licenses/${name}" DESTINATION llamarunner/licenses)
endfunction()
install_licence_comment(xxHash hash/xxhash/xxhash.h "BSD 2-Clause License")
install_licence_comment(stb_image stb/stb_image.h "ALTERNATIVE A - MIT License")
install_licence_comment(miniaudio miniaudio/miniaudio.h "ALTERNATIVE 1 - Public Domain")
