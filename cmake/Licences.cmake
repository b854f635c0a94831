# Installs the licence of everything that a build contains. NOTICE lists them.

install(FILES "${LLAMARUNNER_ENGINE_SOURCE}/LICENSE" DESTINATION llamarunner/licenses RENAME llama.cpp)
install(FILES "${LLAMARUNNER_ENGINE_SOURCE}/licenses/LICENSE-jsonhpp" DESTINATION llamarunner/licenses
        RENAME nlohmann-json)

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

# A distribution's pybind11 keeps its licence elsewhere, if at all.
file(GLOB pybind11_licence "${pybind11_DIR}/../../../../pybind11-*.dist-info/licenses/LICENSE")
if(pybind11_licence)
  install(FILES "${pybind11_licence}" DESTINATION llamarunner/licenses RENAME pybind11)
endif()

# auditwheel copies GCC's OpenMP library into a portable wheel. These are Debian's and Red Hat's
# places for its licence and its runtime exception.
if(LLAMARUNNER_PORTABLE AND "gomp" IN_LIST OpenMP_C_LIB_NAMES)
  find_file(LLAMARUNNER_GPL3 NAMES GPL-3 COPYING3 NO_DEFAULT_PATH REQUIRED
            PATHS /usr/share/common-licenses /usr/share/licenses/libgcc)
  find_file(LLAMARUNNER_GCC_EXCEPTION NAMES copyright COPYING.RUNTIME NO_DEFAULT_PATH REQUIRED
            PATHS /usr/share/doc/libgomp1 /usr/share/licenses/libgcc)
  install(FILES "${LLAMARUNNER_GPL3}" DESTINATION llamarunner/licenses RENAME libgomp)
  install(FILES "${LLAMARUNNER_GCC_EXCEPTION}" DESTINATION llamarunner/licenses
          RENAME libgomp-exception)
endif()

# Each DLL holds parts of MinGW-w64's runtime.
if(WIN32)
  cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH programs)
  find_file(LLAMARUNNER_MINGW_LICENCE NAMES mingw-w64 NO_DEFAULT_PATH
            REQUIRED PATHS "${programs}/../share/licenses")
  install(FILES "${LLAMARUNNER_MINGW_LICENCE}" DESTINATION llamarunner/licenses RENAME mingw-w64)
endif()
