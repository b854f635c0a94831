"""Builds or installs the peers, once, under build/. Those on llama.cpp use our pin of it."""

import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

_HERE = Path(__file__).parent
_BUILD = _HERE.parents[1] / "build"
# The release whose source archive carries the pinned engine.
_PIN = (_HERE.parents[1] / "cmake/EngineSource.cmake").read_text()
_BINDING = "llama-cpp-python==" + re.findall(r"set\(_carrier_version (.*)\)", _PIN)[0]


def _run(*command: object, **variables: str) -> None:
    environment = {"CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count()), **os.environ, **variables}
    subprocess.run([str(word) for word in command], check=True, env=environment, stdout=sys.stderr)


def engine_program(name: str) -> Path:
    """One of llama.cpp's programs, such as `llama-server`."""
    folder = _BUILD / "peers"
    program = folder / "bin" / name
    if not program.exists():
        cmake = shutil.which("cmake", path=Path(sys.executable).parent) or "cmake"
        settings = ("-DCMAKE_BUILD_TYPE=Release", f"-DPython_EXECUTABLE={sys.executable}")
        # By the names that built llamarunner, or ccache takes them for other compilers.
        compilers = {key: os.getenv(key, sysconfig.get_config_var(key)) for key in ("CC", "CXX")}
        back_ends = shlex.split(os.getenv("CMAKE_ARGS", ""))
        _run(cmake, "-S", _HERE, "-B", folder, *settings, *back_ends, **compilers)
        _run(cmake, "--build", folder, "--target", name)
    return program


def fork_bench() -> Path | None:
    """ik_llama.cpp's llama-bench, if it has been built as docs/performance.md says."""
    program = _BUILD / "peers-ik" / "bin" / "llama-bench"
    return program if program.exists() else None


def binding_python() -> Path:
    """A Python that has llama-cpp-python, built like the others for this CPU with OpenMP."""
    folder = _BUILD / "peers-python"
    python = folder / "bin" / "python"
    if not any(folder.glob("lib/*/site-packages/llama_cpp")):
        _run(sys.executable, "-m", "venv", folder)
        install = (python, "-m", "pip", "install", "--no-binary", "llama-cpp-python", _BINDING)
        _run(*install, CMAKE_ARGS="-DLLAVA_BUILD=OFF -DLLAMA_BUILD_COMMON=OFF")
    return python


def onnx_runtime() -> ModuleType:
    folder = _BUILD / "peers-onnx"
    if not (folder / "onnxruntime").exists():
        _run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, "onnxruntime")
    sys.path.append(str(folder))
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the import would start it
    module = importlib.import_module("onnxruntime")
    module.disable_telemetry_events()
    return module
