"""What the CPU can do at most, and how much of it a token needs."""

import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import gguf


class Work(NamedTuple):
    bytes_read: float
    multiply_adds: float


def each_second(threads: int) -> Work:
    """The best of some seconds of tries, because other users of the memory come and go."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "ceilings")
        compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", "-march=native", "-pthread"]
        subprocess.run([*compiler, Path(__file__).with_suffix(".cpp"), "-o", program], check=True)
        printed = [subprocess.check_output([program, str(threads)]) for _ in range(5)]
    return best_of(Work(*map(float, each.split())) for each in printed)


def best_of(tries: Iterable[Work]) -> Work:
    return Work(*map(max, zip(*tries, strict=True)))


def each_token(model: Path, *, is_sketched: bool) -> Work:
    """The bytes of weights that one token reads alone, and its products within a large batch."""
    reader = gguf.GGUFReader(model)
    experts = {
        key.rpartition(".")[2]: field.contents()
        for key, field in reader.fields.items()
        if ".expert_" in key
    }
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    output = tensors.get("output.weight", tensors["token_embd.weight"])
    size = output.n_elements * 3 / 8 if is_sketched else output.n_bytes
    products = 0.0  # only a batch's last token goes through the output layer
    for name, tensor in tensors.items():
        if name.startswith("blk."):
            share = experts["expert_used_count"] / experts["expert_count"] if "_exps" in name else 1
            size += share * tensor.n_bytes
            products += share * tensor.n_elements
    return Work(size, products)
