"""Streams with different adapters share their steps, and each gets what it would alone."""

import numpy as np
import pytest

from tests.support.adapters import LINEAR, write_adapter
from tests.support.running import generate, generate_together, until
from tests.support.scores import cold_logits, some_tokens

pytestmark = pytest.mark.usefixtures("own_kernels")


def requests_with(loras):
    common = {"maxGeneratedTokens": 24, "stopOnEndOfGenerationTokens": False, "topLogprobs": 1}
    common |= {"speculation": False, "cachePrompt": False}
    return [common | {"prompt": some_tokens(5 + 9 * n), "lora": x} for n, x in enumerate(loras)]


def scores(result):
    return [(x.token, x.logprob) for chunk in result.phase("generation") for x in chunk.logprobs]


async def shared_steps(runner, requests):
    """How many slices shared a step with another, beside a stream that has the first adapter."""
    alone = [scores(await generate(runner, **each)) for each in requests]
    live = {"prompt": "a", "maxGeneratedTokens": -1, "stopOnEndOfGenerationTokens": False}
    async with runner.createGenerationStream(live | {"lora": [{"id": 0, "scale": 0.1}]}):
        await until(runner, lambda now: now.generatedTokens > 24 * len(requests))
        assert [scores(each) for each in await generate_together(runner, requests)] == alone
        metrics = await runner.metrics()
    return metrics.sequenceSteps - metrics.steps


@pytest.mark.parametrize("name", ["tiny", "hybrid", "gemma4", "lfm2", "experts"])
async def test_different_adapters_share_steps(start, request, tmp_path, name):
    model = request.getfixturevalue(name)
    names = rf"{LINEAR}|output\.weight"
    files = [
        write_adapter(
            model, tmp_path / f"{rank}.gguf", seed=rank, rank=rank, names=names, dtype=kind
        )
        for rank, kind in ((3, np.float32), (16, np.float16), (40, np.float16))
    ]
    ours, engine = [
        await start(model, nCtx=30_000, nSeqMax=5, nThreads=2, ownKernels=x) for x in (True, False)
    ]
    for file in files:
        await ours.loadAdapter(file), await engine.loadAdapter(file)
    loras = [[{"id": 0}], [], [{"id": 1, "scale": -0.5}, {"id": 2}], [{"id": 2}]]
    assert await shared_steps(ours, requests_with(loras)) >= 4 * 24

    plain = await cold_logits(engine, some_tokens(20))
    for lora in filter(None, loras):
        expected = await cold_logits(engine, some_tokens(20), lora=lora)
        error = abs(await cold_logits(ours, some_tokens(20), lora=lora) - expected).mean()
        assert error < 0.02 * abs(plain - expected).mean()


async def test_an_adapter_for_experts_takes_turns(start, experts, tmp_path):
    runner = await start(experts, nCtx=30_000, nSeqMax=5)
    for names in (LINEAR, rf"{LINEAR}|.*ffn_up_exps\.weight"):
        await runner.loadAdapter(write_adapter(experts, tmp_path / "a.gguf", seed=0, names=names))
    first, second = [await cold_logits(runner, some_tokens(9), lora=[{"id": n}]) for n in (0, 1)]
    assert abs(first - second).max() > 0.01
    assert await shared_steps(runner, requests_with([[{"id": 1}], [{"id": 0}, {"id": 1}]])) == 0
