"""Each kernel of each variant against ggml's reference, under the sanitizers.

The opt-in tests emulate what this CPU lacks. On Debian they need the packages libsimde-dev,
qemu-user and g++-aarch64-linux-gnu.
"""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tests.kernels.variants import FLAGS, NATIVE
from tests.support.programs import configured, program

ARM = "aarch64-linux-gnu"

WEIGHTS = (
    "f32 f16 bf16 q8_0 q5_1 q5_0 q4_1 q4_0 iq4_nl mxfp4 nvfp4 q6_K q5_K q4_K iq4_xs q3_K q2_K "
    "iq3_s iq3_xxs iq2_s iq2_xs iq2_xxs iq1_s iq1_m"
)
CACHES = "f32 f16 q8_0 q5_1 q5_0 q4_1 q4_0"
KERNELS = [
    *(("products", kind) for kind in WEIGHTS.split()),
    *(("adapters", kind) for kind in ("f32", "f16", "q8_0")),
    *(("attention", kind) for kind in CACHES.split()),
    ("encoders", "f16"),
    ("recurrence", "f32"),
    ("scaling", "f32"),
    *(("sketch", kind) for kind in ("f16", "q8_0", "q6_K")),
    *(("stages", kind) for kind in ("f16", "q4_K")),
]


@cache
def command_for(variant):
    if variant in NATIVE:
        return [program(f"agreement_{variant}")]
    if variant != "neon":
        if "avx2" not in NATIVE or not Path("/usr/include/simde").exists():
            pytest.skip("needs SIMDe, on x86-64")
        return [program(f"agreement_{variant}_emulated")]
    if not (shutil.which(f"{ARM}-g++") and shutil.which("qemu-aarch64")):
        pytest.skip("needs a compiler for ARM, and qemu")
    folder = configured(
        "arm",
        Path(__file__).parent,
        CMAKE_SYSTEM_NAME="Linux",
        CMAKE_SYSTEM_PROCESSOR="aarch64",
        CMAKE_C_COMPILER=f"{ARM}-gcc",
        CMAKE_CXX_COMPILER=f"{ARM}-g++",
        CMAKE_BUILD_TYPE="MinSizeRel",
        GGML_NATIVE="OFF",
    )
    emulator = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", f"/usr/{ARM}"]
    return [*emulator, program("agreement_neon", folder)]


@pytest.fixture(scope="module")
def require_agreement():
    # qemu cannot run the leak detector, and GCC's fake stack misaligns 64-byte vectors.
    variables = os.environ | {"ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0"}
    variables["OMP_WAIT_POLICY"] = "passive"  # there may be more threads than cores

    def require(variant, kernel, seeds):
        command = [*command_for(variant), *kernel, str(seeds)]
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
