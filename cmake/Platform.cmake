# What the build does for each operating system. `platform` carries it to the targets that need it.

option(LLAMARUNNER_PLAIN_POSIX "Leave out Linux's own calls, to test what macOS runs" OFF)
if(MSVC)
  message(FATAL_ERROR "MSVC cannot compile llamarunner. Install a wheel: see docs/install.md")
endif()

# LLVM's OpenMP library has to create a file, so it aborts in the sandbox. On Windows it would be one
# more DLL. ggml has threads of its own.
if(CMAKE_C_COMPILER_ID MATCHES Clang OR WIN32)
  option(GGML_OPENMP "" OFF)
endif()

add_library(platform INTERFACE)
if(WIN32)
  set(other_platform posix)
  target_link_libraries(platform INTERFACE bcrypt synchronization ws2_32)
  set(wrapped strftime _ZNSt6chrono3_V212steady_clock3nowEv)
else()
  set(other_platform windows)
  target_link_libraries(platform INTERFACE ${CMAKE_DL_LIBS})
endif()
if(LINUX)
  set(wrapped localtime)
endif()
# The linker sends the calls of these functions to csrc/os/system_*.cpp.
list(TRANSFORM wrapped PREPEND LINKER:--wrap= OUTPUT_VARIABLE wraps)
if(LLAMARUNNER_PLAIN_POSIX)
  target_compile_definitions(platform INTERFACE LLAMARUNNER_PLAIN_POSIX)
endif()

# Hidden symbols cannot clash with another llama.cpp in the process. A DLL's are hidden anyway.
function(hide_symbols extension)
  if(LINUX)
    target_link_options(${extension} PRIVATE LINKER:--exclude-libs,ALL)
  elseif(APPLE)
    target_link_options(${extension} PRIVATE LINKER:-exported_symbol,_PyInit_${extension})
  endif()
endfunction()
