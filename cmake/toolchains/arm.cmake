# Builds for Linux on 64-bit Arm, with Debian's cross compiler.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(GGML_CPU_ARM_ARCH armv8.2-a+dotprod+fp16 CACHE STRING "")

# The folder of CPython for Arm. The Python that runs the build is the same version, for this CPU.
if(LLAMARUNNER_TARGET_PYTHON)
  file(GLOB headers "${LLAMARUNNER_TARGET_PYTHON}/include/python3.*")
  set(Python_INCLUDE_DIR "${headers}" CACHE PATH "" FORCE)
  set(PYBIND11_USE_CROSSCOMPILING ON CACHE BOOL "")
  set(PYTHON_IS_DEBUG OFF CACHE BOOL "")
endif()
