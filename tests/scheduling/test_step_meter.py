"""What the speculator learns of a step's cost."""

import subprocess

import pytest

from tests.support.programs import program


@pytest.mark.parametrize(
    ("each_token", "reshaping", "overlaps"),
    [(0.3, 0.05, 1), (0.07, 0.05, 1), (0.5, 0.02, 0), (0.05, 0.8, 0)],
)
def test_the_meter_finds_a_machines_costs(each_token, reshaping, overlaps):
    printed = subprocess.check_output(
        [program("step_meter"), *map(str, (each_token, reshaping, overlaps))]
    )
    found_token, found_reshaping = map(float, printed.split())
    assert found_token == pytest.approx(each_token, rel=0.25)
    assert found_reshaping == pytest.approx(reshaping, abs=0.12)
