"""Fitting, and running out of memory, on a real GPU that another process has nearly filled."""

import contextlib
import subprocess
import sys

import numpy as np
import pytest

from llamarunner import LlamaError, load, quantize
from tests.devices.machine import needs_cuda
from tests.support import tiny_models
from tests.support.running import generate, run_python
from tests.support.scores import cold_logits, some_tokens

pytestmark = [pytest.mark.heavy, needs_cuda]

MIB = 2**20
# Each line is how many bytes to leave free. It answers with how many were free before.
_NEIGHBOUR = """
import ctypes, sys

cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)

def free():
    amount = ctypes.c_size_t()
    cuda.cuMemGetInfo_v2(ctypes.byref(amount), ctypes.byref(ctypes.c_size_t()))
    return amount.value

for line in sys.stdin:
    before = free()
    for size in (2**30, 2**25, 2**21):
        while free() - size >= int(line):
            if cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size)):
                break
    print(before, flush=True)
"""


@contextlib.contextmanager
def neighbour():
    """Gives `leave(mib)`, which takes the rest of the card and says how many MiB were free."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", _NEIGHBOUR], **pipes) as process:

        def leave(mib=2**30):
            print(mib * MIB, file=process.stdin, flush=True)
            return int(process.stdout.readline()) / MIB

        yield leave


async def test_the_estimate_is_what_the_card_loses(large, tiny):
    # The driver's own share is taken once in a process.
    async with load(tiny) as runner:
        await generate(runner, some_tokens(100))
    with neighbour() as leave:
        before = leave()
        async with load(large, {"context": {"nCtx": 8192}}) as runner:
            await generate(runner, some_tokens(4000))
            used, estimate = before - leave(), (await runner.info()).memory.gpuBytes / MIB
        print(f"estimated {estimate:.0f} MiB, used {used:.0f}")
        assert estimate == pytest.approx(used, rel=0.05)
        assert before - leave() < 0.02 * used


async def test_more_of_the_model_goes_to_a_card_with_more_room(large):
    weights = []
    for mib in (2000, 4000, 8000):
        with neighbour() as leave:
            leave(mib)
            async with load(large, sandbox="process") as runner:
                assert len((await generate(runner, some_tokens(600), 2)).tokens) == 2
                weights.append((await runner.info()).gpus[0].weightBytes)
    assert 0 < weights[0] < weights[1] < weights[2] == pytest.approx(large.stat().st_size, rel=0.01)


def test_a_card_that_is_full_from_the_start(tiny):
    script = """
        import sys, llamarunner.sync

        try:
            llamarunner.sync.load(sys.argv[1], {"nGpuLayers": -1})
        except llamarunner.LlamaError as error:
            print(error)
        with llamarunner.sync.load(sys.argv[1]) as runner:
            print(runner.info().gpus, len(runner.evaluate({"prompt": "hello"})))
    """
    with neighbour() as leave:
        leave(0)
        ended = run_python(script, tiny)
    assert ended.returncode == 0, ended.stderr
    refusal, on_cpu = ended.stdout.splitlines()
    assert "memory" in refusal
    assert on_cpu == f"[] {tiny_models.VOCAB_SIZE}"
    assert "no GPU with free memory" in ended.stderr


@pytest.mark.parametrize("kind", ["F16", "Q8_0"])
async def test_a_card_that_fills_later_fails_calls_until_there_is_room(
    start, any_architecture, tmp_path, kind
):
    model, prompt = quantize(any_architecture, tmp_path / "m.gguf", kind), some_tokens(300)
    runner, judge = [await start(model, {"nGpuLayers": -1}) for _ in range(2)]
    with neighbour() as leave:
        leave(0)
        for _ in range(3):
            with pytest.raises(LlamaError, match="CUDA error"):
                await generate(runner, prompt)
    assert (await generate(runner, prompt)).tokens == (await generate(judge, prompt)).tokens
    assert np.array_equal(await cold_logits(runner, prompt), await cold_logits(judge, prompt))
