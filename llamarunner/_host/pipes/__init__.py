"""Pipes and terminals, whose other end may be slow or gone."""

import sys

if sys.platform == "win32":
    from .windows import *
else:
    from .posix import *
