"""The C++ programs of tests/CMakeLists.txt."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

ROOT = Path(__file__).parents[2]
DEV = ROOT / "build" / "dev"


def _cmake(*arguments):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["cmake", *map(str, arguments)], env=os.environ | {"PATH": path}, check=True)


def _setting(name):
    if not (DEV / "CMakeCache.txt").exists():
        pytest.skip("needs the folder that `make build` makes")
    return re.search(rf"{name}:\w+=(.*)", (DEV / "CMakeCache.txt").read_text())[1]


def configured(name, source, **settings):
    """Another build folder, for other flags or another CPU."""
    settings["LLAMARUNNER_ENGINE_SOURCE"] = _setting("llama.cpp_SOURCE_DIR")
    folder = DEV.with_name(name)
    _cmake("-GNinja", "-S", source, "-B", folder, *(f"-D{k}={v}" for k, v in settings.items()))
    return folder


@cache
def program(name, folder=DEV):
    """Builds it, unless it is up to date."""
    _setting("CMAKE_BUILD_TYPE")
    with FileLock(folder / "programs.lock"):  # tests run in several processes
        _cmake("--build", folder, "-j", os.cpu_count(), "--target", name)
    return next(path for path in folder.rglob(name) if path.is_file())
