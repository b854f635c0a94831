"""Open files, by their descriptors."""

import sys

if sys.platform == "win32":
    from .windows import *
else:
    from .posix import *
