"""A token's logits depend only on the model, its adapters, the cache's type and the text."""

import asyncio
import random

import anyio
import numpy as np
import pytest

from llamarunner import quantize
from tests.repeating.mixes import assert_same_in_a_crowd, lone_outcomes, outcome, random_requests
from tests.support import tiny_models
from tests.support.running import starter
from tests.support.scores import some_tokens

pytestmark = pytest.mark.usefixtures("own_kernels")

# Long enough for attention to have several segments.
LONGEST = 1100
ARCHITECTURES = "tiny sliding recurrent hybrid lfm2 lfm2_window gemma4 experts"


def requests_for(seed, count=12, longest=LONGEST):
    chance = random.Random(seed)
    # So few different tokens that speculation finds repeats to guess from.
    return random_requests(chance, lambda n: chance.choices(range(40, 48), k=n), count, longest)


def crowded_context(seed, longest=LONGEST):
    chance = random.Random(seed)
    return {
        "nCtx": longest + 48,
        "nCtxTotal": chance.choice([longest + 48, 3 * longest]),
        "nSeqMax": chance.choice([2, 4, 9]),
        "nThreads": chance.randint(1, 3),
        "nThreadsBatch": chance.randint(1, 4),
        "nUbatch": chance.choice([13, 64, 512]),
        "swaFull": chance.random() < 0.3,
        "ramCacheMiB": chance.choice([0, 64]),
        "speculation": True,
    }


async def check(start, model, seed, *, longest=LONGEST, crowds=1, options=None, **context):
    requests = requests_for(seed, longest=longest)
    expected = await lone_outcomes(await start(model, nCtx=longest + 48, **context), requests)
    for number in range(crowds):
        settings = crowded_context(f"{seed} {number}", longest) | context
        runner = await start(model, options, **settings)
        await assert_same_in_a_crowd(runner, requests, expected, number)


@pytest.mark.parametrize("name", ARCHITECTURES.split())
@pytest.mark.parametrize("weights", ["Q8_0", "Q4_0"])
async def test_every_architecture(start, request, tmp_path, name, weights):
    model = quantize(request.getfixturevalue(name), tmp_path / "m.gguf", weights)
    await check(start, model, name + weights, crowds=2)


@pytest.mark.parametrize("name", ["recurrent", "hybrid", "lfm2", "lfm2_window"])
async def test_many_prompts_of_unequal_length(start, request, name):
    """They split a step into parts, which move recurrent states and recycle a window's cells."""
    model, chance = request.getfixturevalue(name), random.Random(0)
    requests = [
        {"prompt": some_tokens(chance.randint(20, 200), seed), "output": "logprobs"}
        for seed in range(150)
    ]
    expected = await lone_outcomes(await start(model), requests)
    runner = await start(model, nCtx=2048, nSeqMax=6, nUbatch=128, swaFull=False)
    await assert_same_in_a_crowd(runner, requests, expected, 0)


@pytest.mark.parametrize("name", ["recurrent", "hybrid", "lfm2"])
async def test_an_abandoned_step_leaves_no_state_for_a_new_prompt(start, request, name):
    model, chance = request.getfixturevalue(name), random.Random(0)
    scoring = {"output": "logprobs", "cachePrompt": False}
    short = [scoring | {"prompt": some_tokens(40, seed)} for seed in range(6)]
    expected = await lone_outcomes(await start(model), short)
    runner = await start(model, nCtx=4096, nSeqMax=6)

    def read(length):
        return runner.evaluate({"prompt": some_tokens(length), "cachePrompt": False})

    for _ in range(60):
        # The short ones free the cells before the long one's, so a newcomer makes its state move.
        *before, long = map(asyncio.ensure_future, map(read, [4, 4, 4, 4000]))
        await asyncio.gather(*before)
        with anyio.move_on_after(chance.uniform(0, 0.006)):
            await asyncio.gather(long, read(250))
        assert await asyncio.gather(*(outcome(runner, each) for each in short)) == expected


async def test_learned_positions(start, tmp_path):
    model = quantize(tiny_models.write_gpt2(tmp_path / "f.gguf"), tmp_path / "m.gguf", "Q8_0")
    await check(start, model, "gpt2", longest=16, crowds=2)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Rows of 256 weights, which the K and IQ types need."""
    return tiny_models.write_llama(tmp_path_factory.mktemp("wide") / "m.gguf", head_dim=64)


WEIGHTS = "F32 F16 BF16 Q6_K Q5_K_M Q5_1 Q5_0 Q4_K_M Q4_1 IQ4_XS IQ4_NL Q3_K_M Q2_K"


@pytest.mark.parametrize("weights", WEIGHTS.split())
async def test_every_type_of_weight_whether_copied_or_mapped(start, wide, tmp_path, weights):
    model = quantize(wide, tmp_path / "m.gguf", weights)
    requests = requests_for(weights, longest=100)
    expected = await lone_outcomes(await start(model), requests)
    # A sandbox that is given bytes leaves most types mapped.
    async with starter(model.read_bytes(), sandbox="process") as start_sandboxed:
        for each in (
            start_sandboxed(),
            start(model, {"useMmap": False}, **crowded_context(1, 100)),
        ):
            await assert_same_in_a_crowd(await each, requests, expected, weights)


@pytest.mark.parametrize("cache", ["f32", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0"])
async def test_every_type_of_cache(start, gemma4, cache):
    await check(start, gemma4, cache, longest=600, kCacheDtype=cache, vCacheDtype=cache)


async def test_heads_that_are_no_multiple_of_a_vector(start, tmp_path):
    await check(start, tiny_models.write_llama(tmp_path / "m.gguf", head_dim=20), 0, longest=600)


async def test_adapters_whatever_their_addresses(start, tiny, tmp_path):
    model = quantize(tiny, tmp_path / "m.gguf", "Q8_0")
    adapters = [tiny_models.write_lora(tmp_path / f"{n}.gguf", seed=n) for n in range(6)]
    chance, requests = random.Random(0), requests_for(0, longest=100)
    for each in requests:
        ids = chance.sample(range(6), chance.choice([0, 1, 6]))
        each["lora"] = [{"id": id, "scale": 0.3} for id in ids]
    lone, *crowded = [await start(model, **crowded_context(n, 100)) for n in range(4)]
    for runner in (lone, *crowded):
        for adapter in adapters:
            await runner.loadAdapter(adapter)
    expected = await lone_outcomes(lone, requests)
    for runner in crowded:
        await assert_same_in_a_crowd(runner, requests, expected, 0)


@pytest.mark.parametrize("name", ARCHITECTURES.split())
async def test_a_prefix_that_another_runner_saved(start, request, name):
    model = request.getfixturevalue(name)
    requests = requests_for(name, count=4, longest=600)
    saver, loader = [await start(model, **crowded_context(n, 600)) for n in range(2)]
    expected = await lone_outcomes(saver, requests)
    for each, wanted in zip(requests, expected, strict=True):
        prefix = each["prompt"][: 1 + len(each["prompt"]) * 2 // 3]
        await loader.loadState(await saver.saveState({"prompt": prefix}))
        assert await outcome(loader, each) == wanted


async def test_a_draft_model_changes_nothing(start, tiny, tmp_path):
    requests = requests_for(0, longest=200)
    expected = await lone_outcomes(await start(tiny), requests)
    runner = await start(tiny, **crowded_context(0, 200))
    await runner.loadDraftModel(quantize(tiny, tmp_path / "m.gguf", "Q4_0"))
    await assert_same_in_a_crowd(runner, requests, expected, 0)
    assert (await runner.metrics()).acceptedTokens > 0


@pytest.mark.parametrize("name", ["tiny", "hybrid", "gemma4", "experts"])
@pytest.mark.parametrize("ram", [0, 64])
async def test_streams_that_are_preempted(start, request, name, ram):
    model = request.getfixturevalue(name)
    endless = {"maxGeneratedTokens": 150, "stopOnEndOfGenerationTokens": False, "topLogprobs": 3}
    requests = [endless | {"prompt": some_tokens(20, seed)} for seed in range(6)]
    expected = await lone_outcomes(await start(model), requests)
    runner = await start(model, nCtx=256, nCtxTotal=256, nSeqMax=6, ramCacheMiB=ram)
    await assert_same_in_a_crowd(runner, requests, expected, 0)
    assert (await runner.metrics()).preemptions > 0


@pytest.mark.parametrize("name", ARCHITECTURES.split())
async def test_a_texts_vector_does_not_depend_on_its_batch(start, request, tmp_path, name):
    model = quantize(request.getfixturevalue(name), tmp_path / "m.gguf", "Q8_0")
    chance = random.Random(name)
    texts = [chance.choices(range(40, 120), k=chance.choice([1, 7, 45, 500])) for _ in range(12)]
    lone, crowded = await start(model), await start(model, nThreadsBatch=3)
    alone = [(await lone.embed({"inputs": [text], "pooling": "mean"}))[0] for text in texts]
    assert np.array_equal(await crowded.embed({"inputs": texts, "pooling": "mean"}), alone)
