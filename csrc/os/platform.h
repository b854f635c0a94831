// Which system's calls this folder uses. It is also included in C.
//
// NAME_windows.cpp is for Windows, and NAME_posix.cpp for the rest. Linux's own calls are left out
// under LLAMARUNNER_PLAIN_POSIX, so that Linux can test what macOS runs.
#pragma once

#if defined(__linux__) && !defined(LLAMARUNNER_PLAIN_POSIX)
#define LLAMARUNNER_LINUX
#endif
