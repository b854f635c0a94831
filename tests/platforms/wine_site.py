"""Wine's `sitecustomize`. Wine says that it made a symbolic link, and makes none.

This refuses instead, as Windows does for a user who has not turned on Developer Mode.
"""

import os

_ERROR_PRIVILEGE_NOT_HELD = 1314


def _refuse(target, path, *arguments, **keywords):
    raise OSError(0, "A required privilege is not held", target, _ERROR_PRIVILEGE_NOT_HELD, path)


os.symlink = _refuse
