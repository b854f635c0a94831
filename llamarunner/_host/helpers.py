"""The commands that start our helper programs.

In a frozen app `sys.executable` is the app and not a Python. There the app is started again with a
marker, at which importing llamarunner runs the helper and exits.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

_ENTRY = Path(__file__).with_name("entry.py")
_LIBRARIES = ("jsonschema_rs", "msgspec", "PIL", "pyseccomp", "typing_extensions")
_MARKER = "--llamarunner-helper"  # _pyinstaller/rthooks/ has it too
HELPERS = {
    "worker": "llamarunner._backends.sandbox.worker",
    "validator": "llamarunner._runner.answer_check.validator",
}


def is_frozen() -> bool:
    return bool(getattr(sys, "frozen", False))


def _folders(*modules: str, depth: int) -> str:
    """A path list of where they are imported from, or with a `depth` of 0, of their own folders."""
    folders: dict[str, None] = {}
    for name in modules:
        if (spec := find_spec(name)) and spec.origin:
            above = depth if spec.submodule_search_locations else 0
            folders[str(Path(spec.origin).absolute().parents[above])] = None
    return os.pathsep.join(folders)


def helper_command(name: str) -> list[str]:
    """The arguments of the helper's `main` follow."""
    if is_frozen():
        return [sys.executable, _MARKER, name]
    # On Windows a virtual environment's Python is a launcher, whose child we could not limit.
    python = vars(sys)["_base_executable"] if sys.platform == "win32" else sys.executable
    # Not -I, which would ignore PYTHONHOME. The working folder is never on a script's path.
    flags = ["-S", "-B"] if sys.dont_write_bytecode else ["-S"]
    package = _folders("llamarunner", "llamarunner._native", depth=0)
    return [python, *flags, str(_ENTRY), package, _folders(*_LIBRARIES, depth=1), HELPERS[name]]


def helper_environment() -> dict[str, str]:
    """Ours, without what could change the modules that a helper imports."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def launcher_variables() -> dict[str, str]:
    """With these, a one-file app runs from the folder that it has already unpacked itself into."""
    return {name: value for name, value in os.environ.items() if name.startswith("_PYI_")}


def run_helper_if_asked() -> None:
    if is_frozen() and sys.argv[1:2] == [_MARKER]:
        import_module(HELPERS[sys.argv[2]]).main(*sys.argv[3:])
        sys.stdout.flush()
        os._exit(0)  # the app could catch a SystemExit, and go on
