"""The choice of a variant."""

import os
import subprocess
import sys

import pytest

from tests.kernels.variants import KNOWS_ALL, NATIVE
from tests.support.platforms import SANDBOX

SCRIPT = f"""
import sys
from llamarunner import sync
for sandbox in (False, {SANDBOX!r}):
    with sync.load(sys.argv[1], sandbox=sandbox) as runner:
        runner.evaluate(dict(prompt="hello there"))
        print(runner.info().system.kernels)
"""

pytestmark = pytest.mark.usefixtures("own_kernels")


def run_with(variant, model):
    variables = os.environ | {"LLAMARUNNER_KERNELS": variant}
    command = [sys.executable, "-c", SCRIPT, model]
    return subprocess.run(command, capture_output=True, text=True, env=variables)


@pytest.mark.parametrize("forced", ["", *NATIVE])
def test_the_fastest_runs_unless_another_is_forced(tiny, forced):
    ran = run_with(forced, tiny).stdout.split()
    assert ran == [forced or NATIVE[0]] * 2 or (
        not (forced or KNOWS_ALL) and ran == ["avx_vnni"] * 2
    )


def test_one_that_the_cpu_lacks_is_refused(tiny):
    expected = f"LLAMARUNNER_KERNELS is 'sse', but this CPU runs {', '.join(NATIVE)}\n"
    said = run_with("sse", tiny).stderr
    assert (said if KNOWS_ALL else said.replace(" avx_vnni,", "")).endswith(expected)
