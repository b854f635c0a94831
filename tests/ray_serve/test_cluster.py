import sys
from pathlib import Path

import pytest

from benchmarks.local_ray import run_isolated
from tests.support.platforms import linux_only


@pytest.mark.heavy
@pytest.mark.timeout(1800)
@linux_only("network namespaces")
@pytest.mark.usefixtures("smol")  # it cannot be downloaded inside
def test_on_a_real_cluster():
    checks = Path(__file__).with_name("on_a_cluster.py")
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", str(checks)]
    assert run_isolated(command).returncode == 0
