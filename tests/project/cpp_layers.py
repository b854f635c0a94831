"""Checks which way the includes of csrc/ go. `make lint` runs it."""

import re
import sys
from pathlib import Path

CSRC = Path(__file__).parents[2] / "csrc"
# A folder may include itself, and the folders on the lines below its own.
LAYERS = """
    python
    runtime
    jobs
    chat media speculation
    sampling templates
    grammar
    model
    devices
    ops
    hooks internals schedule
    kernels generated
    base
    os
"""
# llama.cpp's stable headers, and the libraries that it carries. Others are for these folders.
_USE_INTERNALS = ("hooks", "internals", "ops", "templates")
_PUBLIC_HEADER = re.compile(
    r"(llama(-cpp)?|ggml(-(backend|cpp|cpu|cuda|metal|vulkan))?|gguf|mtmd(-helper)?)\.h"
    r"|(hash|nlohmann|pybind11|stb)/.*"
)
_STANDARD_HEADER = re.compile(r"(?!csignal)[a-z_]+|(arm_neon|cpuid|immintrin|stdbool)\.h")
_SYSTEM_HEADER = re.compile(
    r"csignal|(sys|linux|ext)/.*|(dlfcn|fcntl|io|malloc|process|pthread|unistd|win\w+)\.h"
)
_SYSTEM_MACRO = re.compile(r"\b(__linux__|__APPLE__|__GLIBC__|_WIN32|LLAMARUNNER_LINUX)\b")


def faults():
    lines = enumerate(LAYERS.strip().splitlines())
    depth = {folder: number for number, line in lines for folder in line.split()}
    for path in sorted(CSRC.glob("*/*")):
        own, text = path.parent.name, path.read_text()
        # Errors are how every layer fails, and their header includes no other of ours.
        for folder in re.findall(r'#include "(?!base/error\.h)(\w+)/', text):
            if folder != own and depth[folder] <= depth[own]:
                yield f"{own}/{path.name} includes {folder}/, which is not below it"
        if own != "templates" and re.search(r"templates/(engine_types|tag_syntax)", text):
            yield f"{own}/{path.name} includes a header that is private to templates/"
        if own == "os":
            continue
        for macro in _SYSTEM_MACRO.findall(text):
            yield f"{own}/{path.name} uses {macro}, which only os/ may"
        for header in re.findall(r"#include <(.*)>", text):
            if _SYSTEM_HEADER.fullmatch(header):
                yield f"{own}/{path.name} includes <{header}>, which only os/ may"
            elif own not in _USE_INTERNALS and not (
                _PUBLIC_HEADER.fullmatch(header) or _STANDARD_HEADER.fullmatch(header)
            ):
                yield f"{own}/{path.name} includes <{header}>, which is private to llama.cpp"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
