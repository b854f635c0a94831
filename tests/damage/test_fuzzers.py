"""Our C++ readers of states and grammars, under AddressSanitizer and UBSan."""

import os
import subprocess

import pytest

from tests.support.programs import program

SECONDS = 180
LIMITS = "hard_rss_limit_mb=2048:max_allocation_size_mb=1024:handle_abort=1"


@pytest.mark.heavy
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("name", ["states", "grammars"])
def test_no_input_upsets_the_sanitizers(name, tiny):
    finished = subprocess.run(
        ["nice", program(f"fuzz_{name}"), str(SECONDS), tiny],
        capture_output=True,
        text=True,
        env=os.environ | {"ASAN_OPTIONS": LIMITS, "UBSAN_OPTIONS": "abort_on_error=1"},
    )
    assert finished.returncode == 0, finished.stderr
    taken, refused = map(int, finished.stdout.split())
    print(f"{taken} taken, {refused} refused")
    assert min(taken, refused) > 100
