"""Who may read, write, replace or remove a file."""

import sys

if sys.platform == "win32":
    from .windows import *
else:
    from .posix import *
