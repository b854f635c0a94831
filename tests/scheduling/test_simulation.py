import re
import subprocess

import pytest

from tests.support.programs import program


@pytest.mark.parametrize(
    ("seeds", "name"),
    [(300, "simulation"), pytest.param(1500, "simulation_sanitized", marks=pytest.mark.slow)],
)
def test_scheduler_and_cache_under_random_arrivals(seeds, name):
    finished = subprocess.run([program(name), str(seeds)], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
    # Each kind of event really happened.
    counts = {name: int(count) for name, count in re.findall(r"(.+): (\d+)", finished.stdout)}
    assert len(counts) == 12
    assert min(counts.values()) > seeds / 4, counts
