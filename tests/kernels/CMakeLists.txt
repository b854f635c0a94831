# `agreement_VARIANT` and `agreement_VARIANT_emulated`. To build for another CPU, configure this
# folder by itself, with LLAMARUNNER_ENGINE_SOURCE set.
cmake_minimum_required(VERSION 3.25)
project(agreement LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 20)
set(ggml "${LLAMARUNNER_ENGINE_SOURCE}/ggml")
if(PROJECT_IS_TOP_LEVEL)
  set(BUILD_SHARED_LIBS OFF)
  add_subdirectory("${ggml}" ggml EXCLUDE_FROM_ALL)
endif()
if(NOT TARGET ggml-cpu)
  return()  # a portable build
endif()

set(csrc "${CMAKE_CURRENT_SOURCE_DIR}/../../csrc")
file(GLOB others CONFIGURE_DEPENDS *.cpp "${csrc}/kernels/*.cpp" "${csrc}/ops/*.cpp")
list(FILTER others EXCLUDE REGEX "/(variant[^/]*|cpu_backend|fused_steps|kernel_registry)\\.cpp$")
list(APPEND others "${csrc}/os/memory_posix.cpp" "${csrc}/internals/codebooks.cpp")
set(sanitizers -fopenmp -fsanitize=address,undefined -fno-sanitize-recover=all)

function(add_agreement name variant)
  add_library(${name}_kernels OBJECT "${csrc}/kernels/variant_${variant}.cpp")
  target_compile_options(${name}_kernels PRIVATE -O1 ${ARGN})
  add_executable(${name} ${others} $<TARGET_OBJECTS:${name}_kernels>)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE -Og -DTESTED_VARIANT=${variant})
  target_link_options(${name} PRIVATE ${sanitizers})
  target_link_libraries(${name} PRIVATE ggml-cpu ggml-base)
  foreach(target ${name} ${name}_kernels)
    target_compile_options(${target} PRIVATE -UNDEBUG ${sanitizers})
    target_include_directories(${target} PRIVATE "${csrc}" "${ggml}/include" "${ggml}/src" "${ggml}/src/ggml-cpu"
                               "${ggml}/../include" "${ggml}/../src")
  endforeach()
endfunction()

foreach(variant avx512_vnni avx_vnni avx2 neon)
  add_agreement(agreement_${variant} ${variant})
  add_agreement(agreement_${variant}_emulated ${variant} "-include${CMAKE_CURRENT_SOURCE_DIR}/emulation.h" -Wno-psabi)
endforeach()
