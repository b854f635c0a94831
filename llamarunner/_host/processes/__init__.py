"""Starts helper processes, limits them, and says how they ended."""

import sys

if sys.platform == "win32":
    from .windows import *
else:
    from .posix import *
