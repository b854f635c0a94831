"""Interleaved weights against the engine's own, through whole models."""

from functools import partial

import numpy as np
import psutil
import pytest

from benchmarks.kernel_costs import divergences
from llamarunner import quantize
from llamarunner._models import resolve_model
from tests.support import tiny_models
from tests.support.platforms import SANDBOX, linux_only
from tests.support.running import SMOL, run_python, starter
from tests.support.scores import cold_logits, some_tokens

pytestmark = pytest.mark.usefixtures("own_kernels")
on_linux = linux_only("/proc and confinement")


def quantized(source, kind):
    return quantize(source, source.with_name(f"{kind}.gguf"), kind)


def assert_close_but_not_the_same(ours, theirs):
    # One input that rounds the other way moves the later ones, so the error is that of 8 bits.
    assert abs(ours - theirs).mean() < 0.02 * abs(theirs).mean()
    assert not np.array_equal(ours, theirs)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Its rows are whole blocks of every type."""
    return tiny_models.write_llama(tmp_path_factory.mktemp("wide") / "m.gguf", head_dim=64)


@pytest.mark.parametrize(
    "kind",
    [
        "F32",
        "F16",
        "BF16",
        "Q8_0",
        "Q5_1",
        "Q5_0",
        "Q4_1",
        "Q4_0",
        "IQ4_NL",
        "Q6_K",
        "Q5_K_M",
        "Q4_K_M",
        "IQ4_XS",
        "Q3_K_M",
        "Q2_K",
    ],
)
@pytest.mark.parametrize(("step", "threads"), [(1, 2), (7, 3), (150, 1)])
async def test_logits_agree(start, wide, kind, step, threads):
    model, prompt = quantized(wide, kind), some_tokens(min(150, 10 * step))
    runners = [
        await start(model, ownKernels=own, nUbatch=step, nThreads=threads) for own in (True, False)
    ]
    assert_close_but_not_the_same(
        *[await cold_logits(runner, prompt, output="all-logits") for runner in runners]
    )


@pytest.mark.parametrize("kind", ["Q8_0", "IQ4_NL"])
@pytest.mark.parametrize("step", [1, 40])
async def test_experts_agree(start, experts, kind, step):
    model = quantized(experts, kind)
    runners = [await start(model, ownKernels=own, nUbatch=step) for own in (True, False)]
    assert_close_but_not_the_same(
        *[await cold_logits(runner, some_tokens(40), output="all-logits") for runner in runners]
    )


async def test_every_way_to_load_gives_the_same_logits(start, wide):
    model = quantized(wide, "Q4_K_M")
    runners = [
        await start(model),
        await start(model.read_bytes()),
        await start(model, {"useMmap": False, "checkTensors": True}),
        await start(model, {"useMlock": True}),
    ]
    first, *others = [await cold_logits(runner, some_tokens(20)) for runner in runners]
    assert all(np.array_equal(first, other) for other in others)


async def test_the_sandbox_uses_the_same_kernels(start, wide):
    model = quantized(wide, "Q4_K_M")
    logits = partial(cold_logits, prompt=some_tokens(20), output="all-logits")
    ours = await logits(await start(model))
    async with starter(model, sandbox=SANDBOX) as start_confined:
        for given in (model, model.read_bytes()):
            assert np.array_equal(await logits(await start_confined(given)), ours)


@on_linux
async def test_a_worker_does_not_copy_the_bytes_that_its_host_keeps(smol):
    data = smol.read_bytes()
    before = set(psutil.Process().children())
    async with starter(data, sandbox=SANDBOX) as start_confined:
        await cold_logits(await start_confined(), some_tokens(20))
        (worker,) = set(psutil.Process().children()) - before
        # What is not shared is mostly Python and the KV cache.
        memory = worker.memory_info()
        assert memory.shared > 0.95 * len(data)
        assert memory.rss - memory.shared < 100 * 2**20


async def test_an_adapter_applies_to_interleaved_weights(start, tmp_path):
    model = quantized(tiny_models.write_llama(tmp_path / "m.gguf"), "Q8_0")
    adapter = tiny_models.write_lora(tmp_path / "lora.gguf", seed=1)
    logits = []
    for own in (True, False):
        runner = await start(model, ownKernels=own)
        lora = [{"id": await runner.loadAdapter(adapter)}]
        logits.append(await cold_logits(runner, some_tokens(20), lora=lora))
    assert_close_but_not_the_same(*logits)
    assert abs(logits[1] - await cold_logits(runner, some_tokens(20))).mean() > 0.1


MEMORY = """
    import os, sys
    from pathlib import Path
    from llamarunner import sync

    path, form, own = Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "True"
    with sync.LlamaRunner() as runner:
        options = {"context": {"nCtx": 256, "nThreads": 1, "ownKernels": own}}
        runner.initialize(options, path.read_bytes() if form == "bytes" else path)
        runner.evaluate({"prompt": "hello there"})
        status = dict(line.split(":", 1) for line in Path("/proc/self/status").open())
        holds_bytes = "memfd:llamarunner" in Path("/proc/self/maps").read_text()
        print(status["VmRSS"].split()[0], holds_bytes)
"""


@on_linux
@pytest.mark.parametrize(
    ("kind", "form"),
    [("Q8_0", "path"), ("Q8_0", "bytes"), pytest.param("Q4_K_M", "path", marks=pytest.mark.heavy)],
)
def test_weights_are_resident_once(kind, form):
    """This model's embedding is also its output matrix."""
    model = resolve_model(f"{SMOL}:{kind}")
    ours, theirs = (run_python(MEMORY, model, form, own).stdout.split() for own in (True, False))
    assert int(ours[0]) < 1.05 * int(theirs[0])
    assert ours[1] == "False"


@pytest.mark.heavy
@pytest.mark.timeout(900)
@pytest.mark.parametrize("kind", ["Q8_0", "Q4_K_M", "IQ4_XS"])
def test_we_diverge_from_the_f16_model_no_more_than_the_engine_does(kind):
    theirs, ours = divergences(resolve_model(f"{SMOL}:{kind}"), resolve_model(f"{SMOL}:F16"), 2048)
    print(f"{kind}: {ours:.5f} and {theirs:.5f}")
    assert 0 < ours < 1.05 * theirs
