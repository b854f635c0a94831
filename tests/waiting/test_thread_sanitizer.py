"""The engine's threads under ThreadSanitizer. The first run builds llama.cpp again for it."""

import base64
import subprocess
import sys

import pytest

from tests.support import tiny_models, tiny_projectors
from tests.support.platforms import linux_only
from tests.support.programs import ROOT, configured, program

pybind11 = pytest.importorskip("pybind11")  # a wheel is tested without the build tools


@pytest.mark.heavy
@pytest.mark.timeout(3600)
@linux_only("a build with ThreadSanitizer")
def test_no_data_race_under_every_kind_of_call(tmp_path):
    flags = "-fsanitize=thread -O1 -g1"
    settings = {
        "CMAKE_C_FLAGS": flags,
        "CMAKE_CXX_FLAGS": flags,
        "CMAKE_BUILD_TYPE": "None",
        "GGML_OPENMP": "OFF",  # its runtime is not instrumented
        "GGML_NATIVE": "OFF",
        "Python_EXECUTABLE": sys.executable,
        "pybind11_DIR": pybind11.get_cmake_dir(),
    }
    stress = program("stress", configured("tsan", ROOT, **settings))

    files = [
        tiny_projectors.write_tiling_model(tmp_path / "model.gguf"),
        tiny_projectors.write_tiling(tmp_path / "projector.gguf"),
        tiny_models.write_lora(tmp_path / "adapter.gguf", seed=1),
    ]
    picture = base64.b64encode(tiny_projectors.image(1)["data"]).decode()
    # Without address randomization, whose range older sanitizers cannot cope with.
    command = ["setarch", "-R", stress, *files, picture]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
    answered = dict(line.split() for line in finished.stdout.splitlines())
    assert len(answered) == 13
    assert min(map(int, answered.values())) > 0, answered
