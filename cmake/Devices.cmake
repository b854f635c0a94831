# Sets device_definitions, which tell csrc/devices/ what this build has.
#
# ggml would start every GPU driver as the extension is imported, in a confined worker too. So it is
# not told of them, and csrc/devices/devices.cpp starts them when a model asks for layers.

get_property(engine_definitions TARGET ggml PROPERTY COMPILE_DEFINITIONS)
set(lazy "^GGML_USE_(CUDA|METAL|VULKAN)$")
set(device_definitions ${engine_definitions})
list(FILTER device_definitions INCLUDE REGEX "${lazy}")
list(FILTER engine_definitions EXCLUDE REGEX "${lazy}")
set_property(TARGET ggml PROPERTY COMPILE_DEFINITIONS ${engine_definitions})
# The rest of llama.cpp reads none of them. With the same flags in every build, ccache shares it.
set_property(TARGET ggml PROPERTY INTERFACE_COMPILE_DEFINITIONS GGML_USE_CPU)

if(LLAMARUNNER_PORTABLE)
  list(APPEND device_definitions LLAMARUNNER_PORTABLE)
endif()
