"""What the tests do differently on each system."""

import ctypes
import stat
import sys

import psutil
import pytest

from llamarunner._host import IS_LINUX

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")
# The most that this system has.
SANDBOX, SANDBOX_FLAG = (True, "--sandbox") if IS_LINUX else ("process", "--isolate")
# The status of a process after `os.kill(pid, 9)`.
KILLED = 9 if IS_WINDOWS else -9
HOME = "USERPROFILE" if IS_WINDOWS else "HOME"


def linux_only(what):
    return pytest.mark.skipif(not IS_LINUX, reason=f"only Linux has {what}")


def posix_only(what):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows has no {what}")


def not_on_wine(reason):
    return pytest.mark.skipif(IS_WINE, reason=f"Wine {reason}")


enforces_limits = not_on_wine("takes a job's limits, and does not enforce them")


def open_descriptors(process=None):
    process = process or psutil.Process()
    return process.num_handles() if IS_WINDOWS else process.num_fds()


def symlink(path, target):
    if IS_WINE:
        pytest.skip("Wine has no symbolic links")
    path.symlink_to(target)


def is_private(path):
    """Whether only its owner may open the file."""
    if not IS_WINDOWS:
        return stat.S_IMODE(path.stat().st_mode) == 0o600
    import win32security

    facts = win32security.GetFileSecurity(str(path), win32security.DACL_SECURITY_INFORMATION)
    rules = facts.GetSecurityDescriptorDacl()
    allowed = {str(rules.GetAce(index)[2]) for index in range(rules.GetAceCount())}
    return len(allowed - {"PySID:S-1-5-18"}) == 1  # that is the system itself


def let_anyone_write(path):
    if not IS_WINDOWS:
        return path.chmod(0o666)
    import win32security

    rules = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor("D:(A;;FA;;;WD)", 1)
    return win32security.SetFileSecurity(str(path), win32security.DACL_SECURITY_INFORMATION, rules)
