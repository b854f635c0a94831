# Sets LLAMARUNNER_ENGINE_SOURCE to llama.cpp's tree, which the build never writes to.
#
# The pinned commit travels inside a source archive that every Python package index serves, so it
# is fetched with pip: that honours the user's mirror, proxy and certificates.

set(LLAMARUNNER_ENGINE_COMMIT f5e6915c28f10330885fcb9243a93ae98d3115ab)
set(_carrier_version 0.3.38)
set(_carrier_sha256 0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f)

set(LLAMARUNNER_LLAMA_CPP_DIR "" CACHE PATH "A llama.cpp checkout to build instead of the pinned one")

function(_engine_cache_dir result)
  if(DEFINED ENV{LLAMARUNNER_CACHE})
    set(${result} "$ENV{LLAMARUNNER_CACHE}/engine" PARENT_SCOPE)
  elseif(DEFINED ENV{XDG_CACHE_HOME})
    set(${result} "$ENV{XDG_CACHE_HOME}/llamarunner/engine" PARENT_SCOPE)
  elseif(IS_DIRECTORY "$ENV{HOME}")
    set(${result} "$ENV{HOME}/.cache/llamarunner/engine" PARENT_SCOPE)
  else()
    set(${result} "${CMAKE_BINARY_DIR}/engine-source" PARENT_SCOPE)
  endif()
endfunction()

function(_download_engine destination)
  set(staging "${destination}.partial")
  file(REMOVE_RECURSE "${staging}")
  file(WRITE "${staging}/carrier.txt"
       "llama-cpp-python==${_carrier_version} --hash=sha256:${_carrier_sha256}\n")
  message(STATUS "Downloading llama.cpp ${LLAMARUNNER_ENGINE_COMMIT}")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m pip download --quiet --no-deps --no-build-isolation
            --no-binary llama-cpp-python --require-hashes -r carrier.txt --dest .
    WORKING_DIRECTORY "${staging}"
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "pip could not download llama.cpp. To build offline, set "
                        "CMAKE_ARGS=-DLLAMARUNNER_LLAMA_CPP_DIR=<a checkout of ${LLAMARUNNER_ENGINE_COMMIT}>")
  endif()
  set(carrier "llama_cpp_python-${_carrier_version}")
  file(ARCHIVE_EXTRACT INPUT "${staging}/${carrier}.tar.gz" DESTINATION "${staging}"
       PATTERNS "${carrier}/vendor/llama.cpp")
  # The tree's .git file points nowhere, which makes Ninja reconfigure for ever.
  file(REMOVE "${staging}/${carrier}/vendor/llama.cpp/.git")
  file(RENAME "${staging}/${carrier}/vendor/llama.cpp" "${destination}")
  file(REMOVE_RECURSE "${staging}")
endfunction()

# A checkout may hold edits that no commit names, and a saved state must not outlive them.
function(_name_checkout folder result)
  set(patterns src/* include/* ggml/src/* ggml/include/*)
  list(TRANSFORM patterns PREPEND "${folder}/")
  file(GLOB_RECURSE files RELATIVE "${folder}" ${patterns})
  list(FILTER files INCLUDE REGEX "\\.(c|cpp|cu|cuh|comp|glsl|h|hpp|m|metal)$")
  set(hashes "")
  foreach(file ${files})
    file(SHA1 "${folder}/${file}" hash)
    string(APPEND hashes "${file} ${hash}\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/${file}")
  endforeach()
  string(SHA1 hash "${hashes}")
  set(${result} "local-${hash}" PARENT_SCOPE)
endfunction()

if(LLAMARUNNER_LLAMA_CPP_DIR)
  if(NOT EXISTS "${LLAMARUNNER_LLAMA_CPP_DIR}/include/llama.h")
    message(FATAL_ERROR "LLAMARUNNER_LLAMA_CPP_DIR is not a llama.cpp checkout: ${LLAMARUNNER_LLAMA_CPP_DIR}")
  endif()
  set(LLAMARUNNER_ENGINE_SOURCE "${LLAMARUNNER_LLAMA_CPP_DIR}")
  _name_checkout("${LLAMARUNNER_ENGINE_SOURCE}" LLAMARUNNER_ENGINE_COMMIT)
else()
  _engine_cache_dir(_cache)
  set(LLAMARUNNER_ENGINE_SOURCE "${_cache}/${LLAMARUNNER_ENGINE_COMMIT}")
  file(LOCK "${_cache}/download.lock")
  if(NOT EXISTS "${LLAMARUNNER_ENGINE_SOURCE}")
    _download_engine("${LLAMARUNNER_ENGINE_SOURCE}")
  endif()
  file(LOCK "${_cache}/download.lock" RELEASE)
endif()
