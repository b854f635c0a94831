"""What the speculator learns of a step's cost."""

import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    program = tmp_path_factory.mktemp("meter") / "step_meter"
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", f"-I{HERE.parents[1] / 'csrc'}"]
    subprocess.run([*compiler, HERE / "step_meter.cpp", "-o", program], check=True)
    return program


@pytest.mark.parametrize(
    ("each_token", "reshaping", "overlaps"),
    [(0.3, 0.05, 1), (0.07, 0.05, 1), (0.5, 0.02, 0), (0.05, 0.8, 0)],
)
def test_the_meter_finds_a_machines_costs(program, each_token, reshaping, overlaps):
    printed = subprocess.check_output([program, *map(str, (each_token, reshaping, overlaps))])
    found_token, found_reshaping = map(float, printed.split())
    assert found_token == pytest.approx(each_token, rel=0.25)
    assert found_reshaping == pytest.approx(reshaping, abs=0.12)
