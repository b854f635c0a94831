from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def own_kernels():
    facts = Path("/proc/cpuinfo")
    if not facts.exists() or "avx2" not in facts.read_text().split():
        pytest.skip("our kernels need AVX2")
