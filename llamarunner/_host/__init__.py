"""All that differs among operating systems. No other module asks which system it is on.

Where little is shared, a folder has a `posix` and a `windows` module with the same names. The
`posix` one has the docstrings.
"""

import os
import sys

IS_LINUX = sys.platform == "linux" and not os.environ.get("LLAMARUNNER_PLAIN_POSIX")
"""With that variable set, Linux does without its own calls, so that it can test what macOS runs."""
