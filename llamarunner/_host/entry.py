"""The script of a helper process, run by a Python with no site packages.

Arguments: the package's folders and its libraries' (each a path list), the helper's module, and
then those of that module's `main`.
"""

import os
import sys
from importlib import import_module
from types import ModuleType


def prepare_imports() -> None:
    """Stands in for the package's `__init__`, so the helper imports only what it needs."""
    package = sys.modules["llamarunner"] = ModuleType("llamarunner")
    package.__path__ = sys.argv[1].split(os.pathsep)
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    sys.path += sys.argv[2].split(os.pathsep)


if __name__ == "__main__":
    prepare_imports()
    import_module(sys.argv[3]).main(*sys.argv[4:])
