"""The offload options on a real device. docs/install.md says how to get one in software."""

import numpy as np
import pytest

from llamarunner import load
from tests.devices.machine import GPUS
from tests.support import tiny_models, tiny_projectors
from tests.support.running import generate, generate_together, run_python, starter
from tests.support.scores import some_tokens

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not GPUS, reason="needs a GPU")]

ALL_LAYERS = {"nGpuLayers": -1}
# Long enough for the engine to think host weights worth copying.
PROMPT = some_tokens(64)


async def logits(runner, prompt=PROMPT):
    return np.asarray(await runner.evaluate({"prompt": prompt}))


def are_close(first, second):
    return np.abs(first - second).max() < 0.05 * np.abs(second).max()


async def on_gpus(runner, key):
    return sum(getattr(use, key) for use in (await runner.info()).gpus)


async def test_each_layer_moves_weights_and_cache(start):
    expected = await logits(await start())
    weights, caches = [], []
    # The output layer goes first, and has no cache.
    for layers in (1, 2, 3, -1):
        runner = await start(options={"nGpuLayers": layers})
        weights.append(await on_gpus(runner, "weightBytes"))
        caches.append(await on_gpus(runner, "kvCacheBytes"))
        assert are_close(await logits(runner), expected)
    assert 0 < weights[0] < weights[1] < weights[2] == weights[3]
    whole = (await runner.info()).context.kvCacheBytes
    assert caches == [0, whole // 2, whole, whole]


@pytest.mark.parametrize("flash", [False, True])
async def test_offload_kqv_places_the_cache(start, flash):
    expected = await logits(await start())
    for offload in (True, False):
        runner = await start(options=ALL_LAYERS, offloadKqv=offload, flashAttn=flash)
        assert (await on_gpus(runner, "kvCacheBytes") > 0) == offload
        assert are_close(await logits(runner), expected)


async def test_op_offload_moves_only_large_batches(start):
    """A GPU rounds differently, so equal bits mean that the same device did the work."""
    on, off = [await start(options={"nGpuLayers": 1}, opOffload=each) for each in (True, False)]
    assert np.array_equal(await logits(on, [9, 8, 7]), await logits(off, [9, 8, 7]))
    moved, kept = await logits(on), await logits(off)
    assert not np.array_equal(moved, kept)
    assert are_close(moved, kept)


@pytest.mark.parametrize("sandbox", [False, "process"])
async def test_load_uses_the_gpu(tiny, sandbox):
    async with load(tiny, {"context": {"nThreads": 1}}, sandbox=sandbox) as runner:
        info = await runner.info()
        assert [use.name for use in info.gpus] == GPUS
        assert info.gpus[0].name in info.system.devices
        spelled = {"grammar": 'root ::= "on a GPU"', "maxGeneratedTokens": 20}
        requests = [{"prompt": some_tokens(40, seed)} | spelled for seed in range(3)]
        assert [each.text for each in await generate_together(runner, requests)] == ["on a GPU"] * 3


async def test_a_state_moves_between_gpu_and_cpu(start):
    gpu, cpu = await start(options=ALL_LAYERS), await start()
    for saver, loader, prompt in ((gpu, cpu, PROMPT), (cpu, gpu, some_tokens(50, seed=1))):
        assert not (await loader.loadState(await saver.saveState({"prompt": prompt}))).rebuilt
        resumed = await generate(loader, [*prompt, 9], 1)
        assert resumed.last.usage.cachedTokens == len(prompt)
        assert resumed.tokens == (await generate(saver, [*prompt, 9], 1)).tokens


async def test_adapters_and_projectors_follow_the_model(tiny, tmp_path):
    adapter = tiny_models.write_lora(tmp_path / "lora.gguf", seed=1)
    eyes = tiny_projectors.write_non_causal(tmp_path / "eyes.gguf")
    answers = []
    async with starter(tiny) as start:
        for options in ({}, ALL_LAYERS):
            runner = await start(options=options)
            await runner.loadAdapter(adapter)
            await runner.loadProjector(eyes)
            answers.append(await tiny_projectors.ask(runner, tiny_projectors.image(1)))
    assert answers[0].tokens[0] == answers[1].tokens[0]


def test_the_driver_waits_for_layers(tiny):
    script = """
        import sys, psutil, llamarunner.sync

        def libraries():
            return {each.path for each in psutil.Process().memory_maps() if ".so" in each.path}

        before = libraries()
        for layers in (0, -1):
            with llamarunner.sync.LlamaRunner() as runner:
                runner.initialize({"nGpuLayers": layers}, sys.argv[1])
                print(len(runner.info().system.devices), *(libraries() - before))
    """
    without, with_layers = run_python(script, tiny).stdout.splitlines()
    assert without.isdigit(), "a library was loaded"
    assert int(with_layers.split()[0]) == int(without) + len(GPUS)
