"""pywin32 has an exception of its own."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

assert sys.platform == "win32"

import pywintypes


@contextmanager
def raising_os_errors(path: str | None = None) -> Iterator[None]:
    try:
        yield
    except pywintypes.error as error:
        failure = OSError(0, error.strerror.rstrip("."), path, error.winerror)
        if failure.errno == errno.ENOENT:  # as `open` words it
            failure = OSError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        raise failure from None
