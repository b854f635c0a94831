"""Our helper programs in a frozen app, where `sys.executable` is the app and not a Python.

The app is started again with a marker, at which importing llamarunner runs the helper and exits.
"""

import os
import sys
from importlib import import_module

_MARKER = "--llamarunner-helper"  # _pyinstaller/rthooks/ has it too
HELPERS = {
    "worker": "llamarunner._backends.sandbox.worker",
    "validator": "llamarunner._runner.answer_check.validator",
}


def is_frozen() -> bool:
    return bool(getattr(sys, "frozen", False))


def helper_command(name: str, python_arguments: list[str]) -> list[str]:
    """`python_arguments` start the helper where there is a Python. Its own arguments follow."""
    return [sys.executable, *([_MARKER, name] if is_frozen() else python_arguments)]


def launcher_variables() -> dict[str, str]:
    """With these, a one-file app runs from the folder that it has already unpacked itself into."""
    return {name: value for name, value in os.environ.items() if name.startswith("_PYI_")}


def run_helper_if_asked() -> None:
    if is_frozen() and sys.argv[1:2] == [_MARKER]:
        import_module(HELPERS[sys.argv[2]]).main(*sys.argv[3:])
        sys.stdout.flush()
        os._exit(0)  # the app could catch a SystemExit, and go on
