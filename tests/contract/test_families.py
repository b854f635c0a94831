"""Hybrid, sliding-window and expert models keep the contract with everything turned on."""

import pytest

from tests.support.running import generate, generate_together
from tests.support.scores import assert_greedy, some_tokens

TUNED = {"nSeqMax": 3, "ramCacheMiB": 16, "speculation": True, "swaFull": False, "nUbatch": 32}


@pytest.fixture(params=["hybrid", "lfm2", "gemma4", "experts"])
def model(request):
    return request.getfixturevalue(request.param)


async def test_cached_and_speculated_runs_equal_cold_ones(start, model):
    runner, shared = await start(model, **TUNED), some_tokens(100)
    prompts = [shared + some_tokens(20, seed) for seed in range(1, 5)]
    requests = [{"prompt": prompt, "maxGeneratedTokens": 20} for prompt in prompts]
    await generate_together(runner, requests)
    for prompt, result in zip(prompts, await generate_together(runner, requests), strict=True):
        assert result.last.usage.cachedTokens >= len(shared)
        await assert_greedy(runner, prompt, result.tokens)

    # The forced text is drafted, and the model goes its own way in between.
    grammar = 'root ::= ("0123456789" [a-z]){8}'
    drafted = await generate(runner, shared, 100, grammar=grammar)
    plain = await generate(
        runner, shared, 100, grammar=grammar, speculation=False, cachePrompt=False
    )
    assert drafted.tokens == plain.tokens
    assert drafted.last.timings.acceptedTokens > 40
