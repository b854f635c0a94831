"""What the tests do differently on each system."""

import ctypes
import sys

import psutil
import pytest

from llamarunner._host import IS_LINUX

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")
# The most that this system has.
SANDBOX, SANDBOX_FLAG = (True, "--sandbox") if IS_LINUX else ("process", "--isolate")


def linux_only(what):
    return pytest.mark.skipif(not IS_LINUX, reason=f"only Linux has {what}")


def posix_only(what):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows has no {what}")


def not_on_wine(reason):
    return pytest.mark.skipif(IS_WINE, reason=f"Wine {reason}")


enforces_limits = not_on_wine("takes a job's limits, and does not enforce them")


def open_descriptors():
    return psutil.Process().num_handles() if IS_WINDOWS else psutil.Process().num_fds()
