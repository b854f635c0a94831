import sys

import pytest

from benchmarks.local_ray import run_isolated
from tests.support.platforms import linux_only

from .examples import FOLDER

ON_A_CLUSTER = """
import subprocess, sys
from benchmarks.local_ray import head_node

with head_node(4):
    subprocess.run([sys.executable, *sys.argv[1:]], check=True)
"""


@pytest.mark.heavy
@pytest.mark.timeout(900)
@linux_only("network namespaces")
def test_the_example_labels_every_row_on_two_workers(tiny, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet", reason="needs ray[data]")
    rows = "".join(f"{n},{'x' * 3000 if n == 7 else f'Ticket {n}'}\n" for n in range(600))
    (tmp_path / "in.csv").write_text(f"id,text\n{rows}")
    example = [FOLDER / "label_with_ray_data.py", tiny, tmp_path / "in.csv", tmp_path / "out", 2, 1]
    assert run_isolated([sys.executable, "-c", ON_A_CLUSTER, *map(str, example)]).returncode == 0
    labelled = sorted(parquet.read_table(tmp_path / "out").to_pylist(), key=lambda row: row["id"])
    assert [row["id"] for row in labelled] == list(range(600))
    assert "do not fit in the context" in labelled.pop(7)["error"]
    assert {row["team"] for row in labelled} <= {"billing", "shipping", "other"}
