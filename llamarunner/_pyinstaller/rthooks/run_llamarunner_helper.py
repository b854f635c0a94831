"""Runs before a frozen app's own code, so that a helper process runs none of that."""

import sys

if sys.argv[1:2] == ["--llamarunner-helper"]:
    import llamarunner  # noqa: F401 (see its _host/helpers.py)
