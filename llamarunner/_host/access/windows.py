import errno
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

import ntsecuritycon
import win32api
import win32con
import win32file
import win32security

from ..descriptors import SHARE_ALL
from ..winerrors import raising_os_errors

_DEVICE_NAME = re.compile(
    r"(con(in\$|out\$)?|prn|aux|nul|(com|lpt)[\d¹²³]) *(\..*)?", re.IGNORECASE
)
_RULES = win32security.DACL_SECURITY_INFORMATION
_TRUSTED = ("S-1-5-18", "S-1-5-32-544", "S-1-3-4")  # the system, administrators, a file's owner
_WRITING = ntsecuritycon.FILE_WRITE_DATA | ntsecuritycon.FILE_APPEND_DATA | win32con.WRITE_DAC
# Virus scanners and indexers open every new file for a moment.
_PAUSES_S = (0.01, 0.05, 0.2, 0.5, 1)
# A path ends at 260 characters unless it has a prefix, and our scratch names take up to 160.
_LONGEST_PLAIN_FOLDER = 100


def _open_folder(folder: Path, rights: int, sharing: int) -> Any:
    flags = win32con.FILE_FLAG_BACKUP_SEMANTICS
    with raising_os_errors(str(folder)):
        return win32file.CreateFile(
            str(folder), rights, sharing, None, win32con.OPEN_EXISTING, flags, None
        )


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    all_but_removing = SHARE_ALL & ~win32con.FILE_SHARE_DELETE
    with closing(_open_folder(folder, win32con.GENERIC_READ, all_but_removing)):
        yield


def remove_unless_held(folder: Path) -> None:
    _open_folder(folder, win32con.DELETE, SHARE_ALL).close()
    shutil.rmtree(folder)


@cache
def _own_identities() -> list[Any]:
    """The user, and the owner of new files, which for an administrator is the group of them all."""
    process = win32api.GetCurrentProcess()
    token = win32security.OpenProcessToken(process, win32con.TOKEN_QUERY)
    user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)
    return [user, win32security.GetTokenInformation(token, win32security.TokenOwner)]


def take_over_access(old: Path, new: Path, widest_mode: int) -> None:
    if not widest_mode & (stat.S_IRWXG | stat.S_IRWXO):
        make_private(new)
        return
    with suppress(OSError), raising_os_errors():  # there is no old file, or its disk has no rules
        rules = win32security.GetFileSecurity(str(old), _RULES)
        win32security.SetFileSecurity(str(new), _RULES, rules)


def make_private(path: Path) -> None:
    with suppress(OSError), raising_os_errors():
        user = win32security.ConvertSidToStringSid(_own_identities()[0])
        # All rights for the user and the system, and none from the folder.
        rules = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(
            f"D:P(A;;FA;;;{user})(A;;FA;;;SY)", win32security.SDDL_REVISION_1
        )
        win32security.SetFileSecurity(str(path), _RULES, rules)


def _is_trusted(identity: Any) -> bool:
    return (
        identity in _own_identities() or win32security.ConvertSidToStringSid(identity) in _TRUSTED
    )


def is_private(path: Path, status: os.stat_result) -> bool:
    with suppress(OSError), raising_os_errors():
        wanted = win32security.OWNER_SECURITY_INFORMATION | _RULES
        facts: Any = win32security.GetFileSecurity(str(path), wanted)
        if (rules := facts.GetSecurityDescriptorDacl()) is None:  # which allows everything
            return False
        writers = [
            identity
            for (kind, _), rights, *_, identity in map(rules.GetAce, range(rules.GetAceCount()))
            if kind == win32security.ACCESS_ALLOWED_ACE_TYPE and rights & _WRITING
        ]
        owner = facts.GetSecurityDescriptorOwner()
        return stat.S_ISREG(status.st_mode) and all(map(_is_trusted, [owner, *writers]))
    return False


def replace(new: Path, old: Path) -> None:
    for pause in _PAUSES_S:
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(pause)
    reason = "it is open in a program, loaded as a model, or read-only, so it cannot be replaced"
    raise PermissionError(errno.EACCES, reason, str(old))


def with_room(folder: Path) -> Path:
    name = os.path.abspath(folder)
    if len(name) <= _LONGEST_PLAIN_FOLDER or name.startswith("\\\\?\\"):
        return folder
    return Path(f"\\\\?\\UNC{name[1:]}" if name.startswith("\\\\") else f"\\\\?\\{name}")


def is_device_name(name: str) -> bool:
    return bool(_DEVICE_NAME.fullmatch(name))
