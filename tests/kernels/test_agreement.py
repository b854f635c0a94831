"""Each kernel of each variant against ggml's reference, under the sanitizers.

The opt-in tests emulate what this CPU lacks. On Debian they need the packages libsimde-dev,
qemu-user and g++-aarch64-linux-gnu.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest

from tests.kernels.variants import FLAGS, NATIVE

HERE = Path(__file__).parent
CSRC = HERE.parents[1] / "csrc"
BUILD = HERE.parents[1] / "build"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
ARM = "aarch64-linux-gnu"

WEIGHTS = "f16 bf16 q8_0 q5_0 q4_0 iq4_nl mxfp4 q6_K q5_K q4_K iq4_xs q3_K"
CACHES = "f32 f16 q8_0 q5_1 q5_0 q4_1 q4_0"
KERNELS = [
    *(("products", kind) for kind in WEIGHTS.split()),
    *(("attention", kind) for kind in CACHES.split()),
    ("recurrence", "f32"),
    ("scaling", "f32"),
]


def engine_source():
    settings = BUILD / "dev" / "CMakeCache.txt"
    if not settings.exists():
        pytest.skip("links the ggml that `make build` compiles")
    return re.search(r"llama.cpp_SOURCE_DIR:STATIC=(.*)", settings.read_text())[1]


def ggml_for_arm():
    folder = BUILD / "ggml-arm"
    cmake = shutil.which("cmake", path=Path(sys.executable).parent)
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": f"{ARM}-gcc",
        "CMAKE_CXX_COMPILER": f"{ARM}-g++",
        "CMAKE_BUILD_TYPE": "MinSizeRel",
        "BUILD_SHARED_LIBS": "OFF",
        "GGML_NATIVE": "OFF",
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run([cmake, "-S", engine_source(), "-B", folder, *definitions], check=True)
    jobs = str(os.cpu_count())
    subprocess.run([cmake, "--build", folder, "-j", jobs, "-t", "ggml-cpu"], check=True)
    return folder


def build(variant, folder):
    """Returns the command that runs the program."""
    compiler, ggml = os.environ.get("CXX", "c++"), BUILD / "dev" / "engine"
    launcher, emulation = [], []
    if variant == "neon" and variant not in NATIVE:
        if not (shutil.which(f"{ARM}-g++") and shutil.which("qemu-aarch64")):
            pytest.skip("needs a compiler for ARM, and qemu")
        compiler, ggml = f"{ARM}-g++", ggml_for_arm()
        launcher = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", f"/usr/{ARM}"]
    elif variant not in NATIVE:
        if "avx2" not in NATIVE or not Path("/usr/include/simde").exists():
            pytest.skip("needs SIMDe, on x86-64")
        emulation = ["-include", HERE / "emulation.h", "-Wno-psabi"]

    headers = [f"{engine_source()}/ggml/{part}" for part in ("include", "src", "src/ggml-cpu")]
    command = [compiler, "-std=c++20", "-fopenmp", *SANITIZERS, f"-I{CSRC}"]
    command += [f"-DTESTED_VARIANT={variant}", *(f"-I{each}" for each in headers)]
    others = [
        *(CSRC / f"kernels/{name}.cpp" for name in ("panels", "product", "attention")),
        *(CSRC / f"internals/{name}.cpp" for name in ("weight_buffer", "weight_ops")),
        *(
            CSRC / f"internals/{name}.cpp"
            for name in ("attention_op", "recurrent_ops", "scaling_op")
        ),
        *HERE.glob("*.cpp"),
    ]
    # As one file, so that their headers are read once.
    (folder / "others.cpp").write_text("".join(f'#include "{each}"\n' for each in others))
    jobs = [
        [*command, "-O1", *emulation, "-c", CSRC / f"kernels/variant_{variant}.cpp"],
        [*command, "-Og", "-c", "others.cpp"],
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: subprocess.run(job, cwd=folder, check=True), jobs))
    libraries = [ggml / f"ggml/src/libggml-{name}.a" for name in ("cpu", "base")]
    subprocess.run([*command, *folder.glob("*.o"), *libraries], cwd=folder, check=True)
    return [*launcher, folder / "a.out"]


@pytest.fixture(scope="module")
def require_agreement(tmp_path_factory):
    built = cache(lambda variant: build(variant, tmp_path_factory.mktemp(variant)))
    # qemu cannot run the leak detector, and GCC's fake stack misaligns 64-byte vectors.
    variables = os.environ | {"ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0"}
    variables["OMP_WAIT_POLICY"] = "passive"  # there may be more threads than cores

    def require(variant, kernel, seeds):
        command = [*built(variant), *kernel, str(seeds)]
        finished = subprocess.run(command, capture_output=True, text=True, env=variables)
        assert (finished.stderr, finished.stdout) == ("", f"{seeds} agreed\n")

    return require


@pytest.mark.usefixtures("own_kernels")
@pytest.mark.parametrize("kernel", KERNELS, ids="-".join)
def test_the_chosen_variant(require_agreement, kernel):
    require_agreement(NATIVE[0], kernel, 8)


@pytest.mark.heavy
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("kernel", KERNELS, ids="-".join)
@pytest.mark.parametrize("variant", FLAGS)
def test_every_variant(require_agreement, variant, kernel):
    require_agreement(variant, kernel, 60 if variant in NATIVE else 6)
