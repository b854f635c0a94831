// Compiled before the engine's code for projectors, which then opens files as we do.
#pragma once

#include <mtmd-impl.h>

#include "os/descriptor_path.h"

#define open_ifstream_binary llamarunner::openStream
