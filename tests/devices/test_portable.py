"""A portable wheel's choice of back end. `make test-wheel` runs these."""

import os
import platform
import shutil
from pathlib import Path

import pytest

from llamarunner import _native, quantize
from tests.devices.machine import VARIANT
from tests.support.platforms import IS_WINDOWS, linux_only
from tests.support.running import run_python

PACKAGE = Path(_native.__file__).parent
MODULE = f"ggml/libllamarunner-ggml-cpu-{VARIANT}.{'dll' if IS_WINDOWS else 'so'}"

pytestmark = pytest.mark.skipif(VARIANT == "native", reason="not a portable build")
on_linux = linux_only("ELF libraries and qemu-user")
on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")

GENERATE = """
    import sys, llamarunner.sync
    options = {"nGpuLayers": 0, "context": {"nThreads": 1, "nCtx": 128}}
    with llamarunner.sync.load(sys.argv[1], options) as runner:
        request = {"prompt": "a long enough prompt", "maxGeneratedTokens": 2, "topLogprobs": 0}
        chunks = list(runner.createGenerationStream(request))
        scores = [each.logprob for chunk in chunks for each in chunk.logprobs or ()]
        print(runner.info().system.cpuVariant, *scores)
"""


def generate(model, **options):
    finished = run_python(GENERATE, model, **options)
    assert finished.returncode == 0, finished.stderr
    variant, first, second = finished.stdout.split()
    return variant, [float(first), float(second)]


@pytest.fixture
def copy(tmp_path):
    """A copy of the installed package, which Python finds first from `tmp_path`."""
    for folder in (PACKAGE, *PACKAGE.parent.glob("llamarunner.libs")):
        shutil.copytree(folder, tmp_path / folder.name)
    return tmp_path / PACKAGE.name


@on_linux
@on_x86
@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
@pytest.mark.parametrize(
    ("processor", "variant"),
    [
        ("Haswell", "haswell"),
        ("SandyBridge", "sandybridge"),
        ("Nehalem", "sse42"),
        ("core2duo", "x64"),
    ],
)
def test_an_older_processor_gets_its_variant(tiny, tmp_path, processor, variant):
    model = quantize(tiny, tmp_path / "m.gguf", "Q8_0")  # which our own kernels would take
    chosen, scores = generate(model, prefix=["qemu-x86_64", "-cpu", processor])
    assert chosen == variant
    assert scores == pytest.approx(generate(model)[1], abs=0.2)


@on_linux
def test_back_ends_come_only_from_the_package(tiny, tmp_path):
    decoys = ["libggml-cpu-best.so", "libggml-cuda.so", "libllamarunner-ggml-cpu-best.so", MODULE]
    (tmp_path / "ggml").mkdir()
    for name in decoys:
        shutil.copy(PACKAGE / MODULE, tmp_path / name)
    variables = {"GGML_BACKEND_PATH": str(tmp_path / decoys[1]), "LD_DEBUG": "files"}
    finished = run_python(GENERATE, tiny, cwd=tmp_path, env=os.environ | variables)
    assert finished.stdout.split()[0] == VARIANT
    opened = [line for line in finished.stderr.splitlines() if "dynamically loaded" in line]
    files = [line.split("file=")[1].split(" [")[0] for line in opened]
    modules = [Path(file) for file in files if "ggml" in Path(file).name]
    assert {module.parent for module in modules} == {PACKAGE / "ggml"}


@on_x86
def test_a_damaged_variant_gives_way_to_the_next(tiny, copy):
    (copy / MODULE).write_text("damaged")
    script = GENERATE.replace("import sys,", "import logging; logging.basicConfig(); import sys,")
    finished = run_python(script, tiny, cwd=copy.parent)
    assert finished.stdout.split()[0] != VARIANT
    assert str(Path(MODULE)) in finished.stderr


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_without_a_back_end_the_import_says_so(copy, fault):
    for module in copy.glob("ggml/*-cpu-*"):
        module.unlink() if fault == "missing" else module.write_text("damaged")
    error = run_python("import llamarunner", cwd=copy.parent).stderr.splitlines()[-1]
    assert error.startswith(f"ImportError: no CPU back end in {copy / 'ggml'} can be loaded")
    assert ("none for this processor" in error) == (fault == "missing")


@on_linux
def test_the_wheel_brings_its_openmp_and_the_licence():
    script = "import llamarunner; print(open('/proc/self/maps').read())"
    [library] = {word for word in run_python(script).stdout.split() if "libgomp" in word}
    assert Path(library).parent.name == "llamarunner.libs"
    assert "GNU GENERAL PUBLIC LICENSE" in (PACKAGE / "licenses/libgomp").read_text()
    assert "RUNTIME LIBRARY EXCEPTION" in (PACKAGE / "licenses/libgomp-exception").read_text()
