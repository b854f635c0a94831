"""Every kind of memory gives a cold run's results, whatever came before."""

import random

import numpy as np
import pytest

from tests.support.running import generate, generate_together, read, until
from tests.support.scores import assert_greedy, cold_logits, some_tokens

A, B = some_tokens(300, 1), some_tokens(90, 2)


@pytest.mark.parametrize(
    "context", [{}, {"nSeqMax": 3}, {"ramCacheMiB": 16}, {"nSeqMax": 3, "ramCacheMiB": 16}], ids=str
)
async def test_the_cache_never_leaks(start_kind, context):
    runner, judge = await start_kind(**context), await start_kind()
    for prompt in (A, A, B, A, A[:299], A[:280] + B, A[:40], A + B, A[:1], A[:1]):
        await assert_greedy(judge, prompt, (await generate(runner, prompt, 8)).tokens)


async def test_a_conversation_reuses_its_last_turn(start_kind):
    runner, judge = await start_kind(), await start_kind()
    prompt, held = A, 0
    for turn in range(3):
        result = await generate(runner, prompt, 20, speculation=True)
        assert result.last.usage.cachedTokens >= held
        await assert_greedy(judge, prompt, result.tokens)
        held = len(prompt) + 19
        prompt = prompt + result.tokens + some_tokens(10, turn)


@pytest.mark.parametrize("phase", ["prompt", "generation"])
async def test_a_cancelled_stream_spoils_neither_its_neighbour_nor_its_slot(start_kind, phase):
    runner, judge = await start_kind(nSeqMax=2, nCtx=2048, nBatch=16), await start_kind(nCtx=2048)
    long = A + some_tokens(1200, 3) if phase == "prompt" else A
    neighbour = runner.createGenerationStream({"prompt": B, "maxGeneratedTokens": 150})
    async for chunk in runner.createGenerationStream({"prompt": long, "maxGeneratedTokens": -1}):
        if chunk.phase == phase:
            break
    await assert_greedy(judge, B, (await read(neighbour)).tokens)
    await until(runner, lambda now: now.activeStreams == 0)
    await assert_greedy(judge, long, (await generate(runner, long, 8)).tokens)


@pytest.mark.parametrize("length", [1, 10, 300])
async def test_a_state_continues_as_a_cold_run(start_kind, length):
    saver, prompt = await start_kind(), A[:length]
    await generate(saver, A, 8)  # the slot that it saves from has moved on
    state = await saver.saveState({"prompt": prompt})
    runner = await start_kind(nSeqMax=2)
    for continued in (prompt, prompt + B, prompt[: length // 2] + B):
        assert not (await runner.loadState(state)).rebuilt
        result = await generate(runner, continued, 8)
        await assert_greedy(saver, continued, result.tokens)
        if continued[:length] == prompt:
            assert result.last.usage.cachedTokens >= length - 1


@pytest.mark.parametrize("saved_full", [True, False])
async def test_a_state_moves_between_sizes_of_sliding_cache(start, sliding, saved_full):
    saver = await start(sliding, swaFull=saved_full, nUbatch=16)
    runner = await start(sliding, swaFull=not saved_full, nUbatch=16)
    await runner.loadState(await saver.saveState({"prompt": A}))
    result = await generate(runner, A, 8)
    assert result.last.usage.cachedTokens == len(A) - 1
    await assert_greedy(saver, A, result.tokens)


async def test_a_batch_of_embeddings_equals_each_alone(start_kind):
    runner = await start_kind()
    inputs = [some_tokens(1 + seed % 9, seed) for seed in range(40)] + [A, B, A]
    alone = [(await runner.embed({"inputs": [each]}))[0] for each in inputs]
    np.testing.assert_array_equal(await runner.embed({"inputs": inputs}), alone)


@pytest.mark.parametrize("seed", range(2))
async def test_any_mix_of_calls_in_a_crowded_cache(start_kind, seed):
    choose = random.Random(seed)
    runner = await start_kind(nSeqMax=3, nCtx=256, nCtxTotal=256, ramCacheMiB=seed, nBatch=32)
    judge = await start_kind()
    states = []

    def prompt():
        return choose.choice([A, B])[: choose.randint(1, 200)] + B[: choose.choice([0, 0, 5, 30])]

    for _ in range(8):
        dropped = runner.createGenerationStream({"prompt": prompt()})
        states.append(await runner.saveState({"prompt": prompt()}))
        dropped.cancel()
        prompts = [(await runner.loadState(choose.choice(states))).tokens, prompt(), prompt()]
        requests = [{"prompt": each, "maxGeneratedTokens": 12} for each in prompts]
        for each, result in zip(prompts, await generate_together(runner, requests), strict=True):
            await assert_greedy(judge, each, result.tokens)
        scored = prompt()
        logits = await runner.evaluate({"prompt": scored})
        np.testing.assert_array_equal(logits, await cold_logits(judge, scored))
