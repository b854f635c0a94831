# Builds for 64-bit Windows with MinGW-w64's GCC and the Universal C Runtime, which Python uses too.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)

# GCC saves vectors of 32 and 64 bytes with aligned moves, on a stack that Windows aligns to 16.
set(CMAKE_C_FLAGS_INIT "-Wa,-muse-unaligned-vector-move -D_WIN32_WINNT=0x0A00 -D_FILE_OFFSET_BITS=64")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -Wa,-mbig-obj")
# Each library holds what it needs of GCC's own, so Windows has all the rest.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -static)
endforeach()

# The folder of CPython for Windows. The Python that runs the build is the same version, for Linux.
if(LLAMARUNNER_TARGET_PYTHON)
  file(GLOB library "${LLAMARUNNER_TARGET_PYTHON}/libs/python3??.lib")
  set(Python_LIBRARY "${library}" CACHE FILEPATH "" FORCE)
  set(Python_INCLUDE_DIR "${LLAMARUNNER_TARGET_PYTHON}/include" CACHE PATH "" FORCE)
  set(PYBIND11_USE_CROSSCOMPILING ON CACHE BOOL "")
  set(PYTHON_IS_DEBUG OFF CACHE BOOL "")
endif()
