cmake_minimum_required(VERSION 3.25)
project(llamarunner LANGUAGES C CXX)

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_INSTALL_MESSAGE NEVER)
option(LLAMARUNNER_PORTABLE "Build for every CPU of this architecture, and choose at run time" OFF)

include(cmake/Platform.cmake)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
include(cmake/Engine.cmake)
include(cmake/EngineHooks.cmake)
include(cmake/Devices.cmake)

# The core knows nothing of Python.
file(GLOB core_sources CONFIGURE_DEPENDS csrc/*/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/csrc/python/")
list(FILTER core_sources EXCLUDE REGEX "_${other_platform}\\.cpp$")
add_library(core STATIC ${core_sources})
target_compile_features(core PUBLIC cxx_std_20)
target_compile_options(core PUBLIC -Wall -Wextra -Wno-missing-field-initializers)
# GCC 12 raises these inside its own string and vector.
target_compile_options(core PUBLIC $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-stringop-overflow>)
target_compile_definitions(core PRIVATE LLAMARUNNER_ENGINE_COMMIT="${LLAMARUNNER_ENGINE_COMMIT}"
                                        ${device_definitions})
target_include_directories(core PUBLIC csrc)
target_include_directories(core SYSTEM PRIVATE "${LLAMARUNNER_ENGINE_SOURCE}/vendor")
# Only these folders can include the engine's private headers.
file(GLOB internal_sources CONFIGURE_DEPENDS csrc/hooks/*.cpp csrc/internals/*.cpp csrc/ops/*.cpp)
set(private_headers src ggml/src ggml/src/ggml-cpu)
list(TRANSFORM private_headers PREPEND "-isystem${LLAMARUNNER_ENGINE_SOURCE}/")
set_source_files_properties(${internal_sources} PROPERTIES COMPILE_OPTIONS "${private_headers}")
target_link_libraries(core PRIVATE llama-common mtmd platform)
target_link_options(core INTERFACE ${wraps})

file(GLOB python_sources CONFIGURE_DEPENDS csrc/python/*.cpp)
pybind11_add_module(_native NO_EXTRAS ${python_sources})
target_link_libraries(_native PRIVATE core ggml)

# Never built. It gives clang-tidy and editors a command for each of our files.
add_library(each_file OBJECT EXCLUDE_FROM_ALL ${core_sources} ${python_sources})
target_compile_definitions(each_file PRIVATE $<TARGET_PROPERTY:core,COMPILE_DEFINITIONS>)
target_include_directories(each_file SYSTEM PRIVATE "${LLAMARUNNER_ENGINE_SOURCE}/vendor")
target_link_libraries(each_file PRIVATE core llama-common mtmd pybind11::module)
set_target_properties(each_file PROPERTIES EXPORT_COMPILE_COMMANDS ON)

include(cmake/BuildTime.cmake)
hide_symbols(_native)

install(TARGETS _native LIBRARY DESTINATION llamarunner)
if(LLAMARUNNER_PORTABLE)
  install_portable_ggml(_native)
endif()
include(cmake/Licences.cmake)

# llama.cpp's converter, which the `convert` extra runs in a process of its own.
set(converter llamarunner/engine-converter)
install(FILES "${LLAMARUNNER_ENGINE_SOURCE}/convert_hf_to_gguf.py"
              "${LLAMARUNNER_ENGINE_SOURCE}/convert_lora_to_gguf.py" DESTINATION ${converter})
install(DIRECTORY "${LLAMARUNNER_ENGINE_SOURCE}/conversion" "${LLAMARUNNER_ENGINE_SOURCE}/gguf-py/gguf"
        DESTINATION ${converter} FILES_MATCHING PATTERN *.py PATTERN scripts EXCLUDE
        PATTERN __pycache__ EXCLUDE)

if(EXISTS "${PROJECT_SOURCE_DIR}/tests/CMakeLists.txt")
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
