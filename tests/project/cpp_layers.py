"""Checks which way the includes of csrc/ go. `make lint` runs it."""

import re
import sys
from pathlib import Path

CSRC = Path(__file__).parents[2] / "csrc"
# A folder may include itself, and the folders on the lines below its own.
LAYERS = """
    python
    engine
    jobs
    chat media speculation
    sampling templates
    grammar
    model
    devices
    internals schedule
    kernels generated
    base
"""
# llama.cpp's stable headers, and the libraries that it carries. Others are for these folders.
_USE_INTERNALS = ("internals", "templates")
_PUBLIC_HEADER = re.compile(
    r"(llama(-cpp)?|ggml(-(backend|cpp|cpu|cuda|metal|vulkan))?|gguf|mtmd(-helper)?)\.h"
    r"|(hash|nlohmann|pybind11|stb)/.*"
)
_SYSTEM_HEADER = re.compile(
    r"[a-z_]+|(sys|ext)/.*|(arm_neon|cpuid|dlfcn|fcntl|immintrin|malloc|pthread|unistd)\.h"
)


def faults():
    lines = enumerate(LAYERS.strip().splitlines())
    depth = {folder: number for number, line in lines for folder in line.split()}
    for path in sorted(CSRC.glob("*/*")):
        own, text = path.parent.name, path.read_text()
        for folder in re.findall(r'#include "(\w+)/', text):
            if folder != own and depth[folder] <= depth[own]:
                yield f"{own}/{path.name} includes {folder}/, which is not below it"
        if own != "templates" and re.search(r"templates/(engine_types|tag_syntax)", text):
            yield f"{own}/{path.name} includes a header that is private to templates/"
        for header in re.findall(r"#include <(.*)>", text) if own not in _USE_INTERNALS else ():
            if not (_PUBLIC_HEADER.fullmatch(header) or _SYSTEM_HEADER.fullmatch(header)):
                yield f"{own}/{path.name} includes <{header}>, which is private to llama.cpp"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
