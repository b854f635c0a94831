"""The offload options on a real device. docs/install.md says how to get one in software."""

from functools import partial

import numpy as np
import pytest

from llamarunner import load
from tests.devices.machine import GPUS, needs_cuda
from tests.support import tiny_models, tiny_projectors
from tests.support.running import generate, generate_together, read, run_python, starter
from tests.support.scores import cold_logits, some_tokens

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not GPUS, reason="needs a GPU")]

ALL_LAYERS = {"nGpuLayers": -1}
CACHE_TYPES = ["f32", "f16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0"]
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


@pytest.mark.parametrize("layers", [2, -1])
@pytest.mark.parametrize("flash", [False, True])
async def test_every_architecture_agrees_with_the_cpu(start, any_architecture, layers, flash):
    cpu = await start(any_architecture)
    gpu = await start(any_architecture, {"nGpuLayers": layers}, flashAttn=flash, nSeqMax=4)
    assert are_close(await logits(gpu), await logits(cpu))
    prompts = [PROMPT[:40] + some_tokens(1 + 20 * seed, seed) for seed in range(6)]
    requests = [{"prompt": each, "maxGeneratedTokens": 40, "speculation": True} for each in prompts]
    for prompt, result in zip(prompts, await generate_together(gpu, requests), strict=True):
        rows = await cold_logits(cpu, prompt + result.tokens[:-1], output="all-logits")
        rows = rows[len(prompt) - 1 :]
        assert are_close(rows[range(len(rows)), result.tokens], rows.max(axis=1))


@pytest.mark.parametrize("head_size", [32, 128])
@pytest.mark.parametrize("keys", CACHE_TYPES)
async def test_every_pair_of_cache_types_is_as_exact_as_on_the_cpu(
    start, tmp_path, head_size, keys
):
    model = tiny_models.write_llama(tmp_path / "m.gguf", head_dim=head_size)
    scores = partial(cold_logits, prompt=PROMPT, output="all-logits")
    exact = await scores(await start(model, kCacheDtype="f32", vCacheDtype="f32"))
    for values in CACHE_TYPES:
        cache = {"kCacheDtype": keys, "vCacheDtype": values, "flashAttn": True}
        allowed = 0.02 + 1.5 * abs(await scores(await start(model, **cache)) - exact).mean()
        for step in (1, 64):
            runner = await start(model, ALL_LAYERS, nUbatch=step, **cache)
            assert abs(await scores(runner) - exact).mean() < allowed, (values, step)


@needs_cuda
@pytest.mark.parametrize(("head_size", "is_fused"), [(32, False), (64, True)])
async def test_attention_stays_on_a_gpu_that_cannot_fuse_it(start, tmp_path, head_size, is_fused):
    model = tiny_models.write_llama(tmp_path / "m.gguf", head_dim=head_size)
    gpu, cpu = [await start(model, options, flashAttn=True) for options in (ALL_LAYERS, {})]
    assert (await gpu.info()).context.flashAttn == is_fused
    assert not (await cpu.loadState(await gpu.saveState({"prompt": PROMPT}))).rebuilt
    assert are_close(await logits(cpu, [*PROMPT, 9]), await logits(gpu, [*PROMPT, 9]))


async def test_embeddings_agree_with_the_cpu(start, any_architecture):
    inputs = {"inputs": [some_tokens(1 + 7 * seed, seed) for seed in range(40)]}
    gpu, cpu = [await start(any_architecture, each, flashAttn=True) for each in (ALL_LAYERS, {})]
    assert are_close(await gpu.embed(inputs), await cpu.embed(inputs))


async def test_runners_come_and_go_beside_one_that_generates(start, tiny):
    runner = await start(options=ALL_LAYERS)
    expected = (await generate(runner, PROMPT, 400, cachePrompt=False)).tokens
    for _ in range(5):
        options = {"prompt": PROMPT, "maxGeneratedTokens": 400, "cachePrompt": False}
        stream = runner.createGenerationStream(options)
        async with starter(tiny) as start_other:
            await generate(await start_other(options=ALL_LAYERS), PROMPT)
        assert (await read(stream)).tokens == expected


def test_python_exits_while_the_gpu_generates(tiny):
    script = """
        import sys, llamarunner.sync

        runner = llamarunner.sync.load(sys.argv[1])
        options = {"prompt": "hello", "maxGeneratedTokens": -1, "contextOverflow": "shift"}
        stream = runner.createGenerationStream(options)
        print(next(chunk.phase for chunk in stream if chunk.phase == "generation"))
    """
    for _ in range(3):
        ended = run_python(script, tiny)
        assert (ended.returncode, ended.stdout, ended.stderr) == (0, "generation\n", "")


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
