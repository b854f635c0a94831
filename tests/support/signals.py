"""Asking a process to stop, as a terminal or a service manager would."""

import ctypes
import signal
import threading

from tests.support.platforms import IS_WINDOWS

# The status of a program that Ctrl-C ended.
INTERRUPTED = 0xC000013A if IS_WINDOWS else -signal.SIGINT
_CTRL_C, _CTRL_BREAK = 0, 1


def _press(child, key):
    """As a console does it: by starting a thread in the process."""
    kernel, pointer = ctypes.windll.kernel32, ctypes.c_void_p
    handler = ctypes.cast(ctypes.windll.kernelbase.CtrlRoutine, pointer)
    process = pointer(int(child._handle))
    assert kernel.CreateRemoteThread(process, None, pointer(0), handler, pointer(key), 0, None)


def interrupt(child):
    return _press(child, _CTRL_C) if IS_WINDOWS else child.send_signal(signal.SIGINT)


def terminate(child):
    return _press(child, _CTRL_BREAK) if IS_WINDOWS else child.terminate()


def interrupt_main_thread():
    if IS_WINDOWS:  # which runs the handler on any thread
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
