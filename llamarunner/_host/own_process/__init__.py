"""What a process does for itself. Helpers import this, and they have no pywin32 or anyio."""

import sys

if sys.platform == "win32":
    from .windows import *
else:
    from .posix import *
