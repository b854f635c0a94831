# Compiles the copies of llama.cpp's files that engine_hooks.py makes, in place of the files
# themselves. The engine's tree stays as it is.

# A portable build has a target for each kind of CPU.
get_property(cpu_backends TARGET ggml PROPERTY MANUALLY_ADDED_DEPENDENCIES)
list(FILTER cpu_backends INCLUDE REGEX "^ggml-cpu-")
if(TARGET ggml-cpu)
  list(APPEND cpu_backends ggml-cpu)
endif()

set(left_out "^$")
if(NOT TARGET ggml-cuda)
  string(APPEND left_out "|ggml-cuda")
endif()
foreach(backend ${cpu_backends})
  target_sources(${backend} PRIVATE "${PROJECT_SOURCE_DIR}/csrc/hooks/graph_failure.cpp")
  target_link_libraries(${backend} PRIVATE platform)
endforeach()

set(script "${CMAKE_CURRENT_LIST_DIR}/engine_hooks.py")
execute_process(
  COMMAND "${Python_EXECUTABLE}" "${script}" "${LLAMARUNNER_ENGINE_SOURCE}" "${CMAKE_BINARY_DIR}/hooked" "${left_out}"
  OUTPUT_VARIABLE hooked_paths COMMAND_ERROR_IS_FATAL ANY)

foreach(path ${hooked_paths})
  set(original "${LLAMARUNNER_ENGINE_SOURCE}/${path}")
  set(copy "${CMAKE_BINARY_DIR}/hooked/${path}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${original}" "${script}")
  cmake_path(GET original PARENT_PATH folder)
  set(search -iquote)
  if(path MATCHES "^src/")
    set(targets llama)
  elseif(path MATCHES "^common/")
    set(targets llama-common)
  elseif(path MATCHES "ggml-cpu")
    set(targets ${cpu_backends})
  else()
    set(targets ggml-cuda)
    set(search -I)  # nvcc has only this one
  endif()
  foreach(target ${targets})
    target_sources(${target} PRIVATE "${copy}")
    set_source_files_properties("${original}" TARGET_DIRECTORY ${target} PROPERTIES HEADER_FILE_ONLY ON)
    set_source_files_properties("${copy}" TARGET_DIRECTORY ${target} PROPERTIES
      SKIP_UNITY_BUILD_INCLUSION ON
      COMPILE_OPTIONS "${search}${folder};${search}${PROJECT_SOURCE_DIR}/csrc")
  endforeach()
endforeach()

# See csrc/hooks/operand_checks.cpp.
set(checked ggml_add ggml_mul ggml_mul_mat ggml_mul_mat_id ggml_get_rows ggml_conv_2d)
list(TRANSFORM checked REPLACE ".+" "\\0=checked_\\0")
target_compile_definitions(llama PRIVATE ${checked})
target_compile_definitions(mtmd PRIVATE ${checked})

# A confined process can open no path: see csrc/os/descriptor_path.h.
target_compile_definitions(llama PRIVATE ggml_fopen=llamarunner_fopen)
set_source_files_properties("${LLAMARUNNER_ENGINE_SOURCE}/ggml/src/gguf.cpp" TARGET_DIRECTORY ggml-base
                            PROPERTIES COMPILE_DEFINITIONS ggml_fopen=llamarunner_fopen)
target_sources(ggml-base PRIVATE "${PROJECT_SOURCE_DIR}/csrc/os/descriptor_path.cpp")
set(mtmd "${LLAMARUNNER_ENGINE_SOURCE}/tools/mtmd")
set_source_files_properties("${mtmd}/mtmd.cpp" "${mtmd}/mtmd-model.cpp" TARGET_DIRECTORY mtmd PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS "-iquote${PROJECT_SOURCE_DIR}/csrc;-includehooks/open_by_descriptor.h")
