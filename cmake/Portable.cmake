# A portable build: ggml is shared libraries, with a module for each CPU variant and each other back
# end. The rest of llama.cpp stays static. csrc/internals/modules.cpp loads the modules.

function(add_portable_ggml)
  set(BUILD_SHARED_LIBS ON)
  set(GGML_BACKEND_DL ON)
  set(GGML_CPU_ALL_VARIANTS ON)
  set(GGML_NATIVE OFF)
  # What llama.cpp sets when it adds ggml itself.
  set(GGML_LLAMAFILE_DEFAULT ON)
  set(GGML_CUDA_GRAPHS_DEFAULT ON)
  set(GGML_ALL_WARNINGS OFF)
  add_subdirectory("${LLAMARUNNER_ENGINE_SOURCE}/ggml" "${CMAKE_BINARY_DIR}/engine/ggml"
                   EXCLUDE_FROM_ALL SYSTEM)
  # MinGW imports functions without these, and ccache can share llama.cpp's objects among builds.
  set_property(TARGET ggml-base PROPERTY INTERFACE_COMPILE_DEFINITIONS "")
endfunction()

function(install_portable_ggml extension)
  if(APPLE)
    set(origin "@loader_path")
  else()
    set(origin "$ORIGIN")
  endif()
  get_property(modules TARGET ggml PROPERTY MANUALLY_ADDED_DEPENDENCIES)

  foreach(library ggml ggml-base ${modules})
    # The loader reuses any library of the same name that the process already has.
    set_target_properties(${library} PROPERTIES PREFIX lib OUTPUT_NAME "llamarunner-${library}"
                                                INSTALL_RPATH "${origin}")
    # A wheel cannot hold the symbolic links that come with a version.
    set_property(TARGET ${library} PROPERTY VERSION)
    set_property(TARGET ${library} PROPERTY SOVERSION)
  endforeach()
  set_target_properties(${extension} PROPERTIES INSTALL_RPATH "${origin}/ggml")

  if(LINUX)
    # Variants must not share inline functions or statics, with each other or with another ggml.
    set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/module-exports.map")
    foreach(module ${modules})
      target_link_options(${module} PRIVATE LINKER:-Bsymbolic "LINKER:--version-script=${exports}")
      set_property(TARGET ${module} APPEND PROPERTY LINK_DEPENDS "${exports}")
    endforeach()
    target_link_options(ggml-base PRIVATE LINKER:-Bsymbolic-functions)
  elseif(WIN32)
    # We call functions that ggml does not mark for export.
    foreach(library ggml ggml-base ${modules})
      target_link_options(${library} PRIVATE LINKER:--export-all-symbols,--exclude-libs,ALL)
    endforeach()
  endif()

  set_property(TARGET ggml PROPERTY PUBLIC_HEADER)
  # Windows finds the DLLs that an extension needs only beside it.
  install(TARGETS ggml ggml-base ${modules} LIBRARY DESTINATION llamarunner/ggml
          RUNTIME DESTINATION llamarunner ARCHIVE DESTINATION unused EXCLUDE_FROM_ALL)
endfunction()
