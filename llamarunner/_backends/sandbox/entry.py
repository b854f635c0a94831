"""The worker's script, run by a Python with no site packages.

Arguments: the package's folders and its libraries' (each a path list), then `worker.main`'s.
"""

import os
import sys
from types import ModuleType


def prepare_imports() -> None:
    """Stands in for the package's `__init__`, so the worker imports only what it needs."""
    package = sys.modules["llamarunner"] = ModuleType("llamarunner")
    package.__path__ = sys.argv[1].split(os.pathsep)
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    sys.path += sys.argv[2].split(os.pathsep)


if __name__ == "__main__":
    prepare_imports()
    from llamarunner._backends.sandbox.worker import main

    main(*sys.argv[3:])
