"""Every way of doing less work gives the tokens of the plain path."""

import random
import string

import numpy as np
import pytest

from llamarunner import ModelError
from llamarunner._models import resolve_model
from tests.sampling.oracle import assert_drawn_from, softmax
from tests.support.running import SMOL, generate, generate_together
from tests.support.tiny_models import FIRST_BYTE

TUNED = {"nSeqMax": 4, "speculation": True, "ramCacheMiB": 64}


def words(seed, count):
    return random.Random(seed).choices(range(FIRST_BYTE + 33, FIRST_BYTE + 127), k=count)


def only(characters):
    """Few choices, so that the output repeats itself and n-grams find drafts."""
    biases = [{"token": FIRST_BYTE + ord(each), "bias": 100} for each in characters]
    return {"type": "logit-bias", "logitBias": biases}


async def assert_same_as_plain(start, model, runner, options, **context):
    results = await generate_together(runner, options)
    plain = await start(model, **context)
    expected = await generate_together(plain, [each | {"cachePrompt": False} for each in options])
    assert [each.tokens for each in results] == [each.tokens for each in expected]
    return results


async def test_prefix_is_computed_once_for_streams_that_arrive_together(start, tiny):
    runner = await start(**TUNED | {"nUbatch": 64})
    options = [
        {"prompt": words(0, 300) + words(n, 5), "maxGeneratedTokens": 20} for n in range(1, 9)
    ]
    results = await assert_same_as_plain(start, tiny, runner, options)
    assert [each.last.usage.cachedTokens >= 300 for each in results] == [False] + [True] * 7
    assert (await runner.metrics()).promptTokens <= 300 + 8 * 5


async def test_repeated_prompt_computes_nothing(start):
    runner = await start()
    first, second = [await generate(runner, words(0, 30), topLogprobs=1) for _ in range(2)]
    assert (second.last.usage.cachedTokens, (await runner.metrics()).promptTokens) == (30, 30)
    assert [c.logprobs for c in second.chunks] == [c.logprobs for c in first.chunks]


async def test_without_cache_prompt_nothing_is_read_or_left(start):
    runner = await start(**TUNED)
    cached = []
    for use in (False, True, False, True):
        cached.append(
            (await generate(runner, words(0, 50), cachePrompt=use)).last.usage.cachedTokens
        )
    assert cached == [0, 0, 0, 50]


@pytest.mark.parametrize(
    ("model", "context"),
    [("tiny", {}), ("sliding", {}), ("sliding", {"swaFull": False}), ("recurrent", {})],
)
async def test_32_chats_on_4_slots_do_not_start_over(request, start, model, context):
    model = request.getfixturevalue(model)
    runner = await start(model, **TUNED | context)
    chats = [words(n, 40) for n in range(32)]
    for turn in range(3):
        options = [
            {"prompt": chat, "maxGeneratedTokens": 20, "speculation": False} for chat in chats
        ]
        results = await assert_same_as_plain(start, model, runner, options)
        if turn:
            assert {r.last.usage.promptTokens - r.last.usage.cachedTokens for r in results} == {21}
        chats = [chat + r.tokens + words(99, 20) for chat, r in zip(chats, results, strict=True)]


async def test_ram_cache_is_bounded(start):
    runner = await start(ramCacheMiB=1)
    for seed in range(30):
        await generate(runner, words(seed, 200), 0)
    assert 2**19 < (await runner.metrics()).ramCacheBytes <= 2**20
    assert (await generate(runner, words(27, 200), 0)).last.usage.cachedTokens == 200
    assert (await generate(runner, words(0, 200), 0)).last.usage.cachedTokens < 5


@pytest.mark.parametrize("ram", [0, 64])
async def test_streams_take_turns_when_the_shared_cache_is_full(start, tiny, ram):
    runner = await start(**TUNED | {"nCtxTotal": 512, "ramCacheMiB": ram})
    options = [{"prompt": words(n, 100), "maxGeneratedTokens": 300} for n in range(5)]
    results = await assert_same_as_plain(start, tiny, runner, options)
    assert {len(each.tokens) for each in results} == {300}
    assert (await runner.metrics()).preemptions > 0


@pytest.mark.parametrize(
    ("model", "swa_full"),
    [
        *((name, True) for name in ("tiny", "recurrent", "hybrid", "lfm2", "gemma4", "experts")),
        *((name, False) for name in ("sliding", "gemma4", "experts", "lfm2_window")),
    ],
)
async def test_random_overlapping_requests_with_everything_on(request, start, model, swa_full):
    model, rng = request.getfixturevalue(model), random.Random(5)
    runner = await start(model, **TUNED | {"swaFull": swa_full, "nUbatch": 24, "nCtxTotal": 512})
    options = [
        {
            "prompt": words(rng.randrange(3), rng.randint(1, 150)) + words(n, rng.choice([0, 30])),
            "maxGeneratedTokens": rng.randint(1, 60),
            "samplers": [only("ab"), {"type": "dist", "seed": n}],
        }
        for n in range(40)
    ]
    await assert_same_as_plain(start, model, runner, options)
    assert (await runner.metrics()).cachedTokens > 500


async def test_speculation_keeps_a_seeded_stream_and_its_stops(start, any_architecture):
    runner = await start(any_architecture, **TUNED)
    samplers = [only("ab"), {"type": "penalties", "penaltyFreq": 0.01}]
    options = [
        {"prompt": "ab" * 20, "samplers": [*samplers, {"type": "dist", "seed": n}]} | extra
        for n, extra in enumerate([{}, {"maxGeneratedTokens": 33}, {"stop": "abbabb"}, {}])
    ]
    for each in options:
        await assert_same_as_plain(start, any_architecture, runner, [each])
    metrics = await runner.metrics()
    assert 0 < metrics.acceptedTokens < metrics.draftedTokens


async def test_speculation_keeps_the_distribution(start):
    """The prompt makes every second token a guess, right or wrong."""
    runner = await start(**TUNED)
    a, b = FIRST_BYTE + ord("a"), FIRST_BYTE + ord("b")
    prompt = [b, *[a] * 20, b, *[a] * 40]
    samplers = [only("ab"), {"type": "top-k", "topK": 2}, {"type": "temperature", "temp": 6}]
    options = {"prompt": prompt, "maxGeneratedTokens": 3}
    results = await generate_together(
        runner,
        [options | {"samplers": [*samplers, {"type": "dist", "seed": n}]} for n in range(1500)],
    )

    async def chances(*after):
        return softmax((await runner.evaluate({"prompt": [*prompt, *after]}))[[a, b]] / 6)

    first = await chances()
    expected = np.concatenate([first[0] * await chances(a), first[1] * await chances(b)])
    assert_drawn_from([2 * (r.tokens[0] - a) + r.tokens[1] - a for r in results], expected)
    metrics = await runner.metrics()
    assert 20 < metrics.acceptedTokens < metrics.draftedTokens - 20


async def test_speculation_backs_off_when_guesses_fail(start):
    letters = string.ascii_letters + string.digits
    noise = [only(letters), {"type": "top-k", "topK": 62}, {"type": "temperature", "temp": 100}]
    noise.append({"type": "dist", "seed": 1})

    async def drafted(length):
        result = await generate(await start(**TUNED), letters * 2, length, samplers=noise)
        return result.last.timings.draftedTokens

    # It takes some misses to learn. After those, under a quarter of the steps have a guess.
    assert await drafted(380) - await drafted(100) < 280 / 4


async def test_text_that_a_grammar_forces_is_drafted(start, tiny):
    runner = await start(**TUNED)
    options = {"prompt": "a", "grammar": 'root ::= "0123456789" [A-Z]{3} "9876543210XYZ"'}
    await assert_same_as_plain(start, tiny, runner, [options])
    assert (await runner.metrics()).steps <= 10


@pytest.mark.parametrize("top_k", [1, 5])
async def test_grammar_checked_in_logit_order_equals_grammar_first(start, top_k):
    runner = await start()
    stack = [{"type": "top-k", "topK": top_k}, {"type": "temperature", "temp": 9}]
    stack.append({"type": "dist", "seed": 1})
    options = {"grammar": "root ::= ([0-9] [a-z ] [é歪]){12}", "maxGeneratedTokens": 200}
    # A stage that keeps every token, put first, rules the short cut out.
    keeps_all = {"type": "top-p", "topP": 0, "minKeep": 1000}
    plain = await generate(runner, samplers=[keeps_all, *stack], **options)
    assert (await generate(runner, samplers=stack, **options)).tokens == plain.tokens


async def test_draft_model(start, tiny, sliding, smol):
    runner = await start(**TUNED)
    # Otherwise the second round would guess from what the first one taught.
    alone = {"maxGeneratedTokens": 80, "cachePrompt": False}
    options = [{"prompt": words(n, 150)} | alone for n in range(2)]
    accepted = []
    for draft in (sliding, tiny):
        await runner.loadDraftModel(draft)
        results = [(await assert_same_as_plain(start, tiny, runner, [each]))[0] for each in options]
        accepted.append(sum(result.last.timings.acceptedTokens for result in results))
    assert accepted[1] > accepted[0] + 10
    with pytest.raises(ModelError, match="another vocabulary"):
        await runner.loadDraftModel(smol)


@pytest.mark.parametrize("model", ["hybrid", "recurrent"])
async def test_a_model_with_a_recurrent_state_drafts_and_is_drafted_for(request, start, model):
    model = request.getfixturevalue(model)
    runner = await start(model, **TUNED)
    await runner.loadDraftModel(model)
    # It samples and the draft model does not, so some guesses are wrong.
    samplers = [{"type": "temperature", "temp": 0.3}, {"type": "dist", "seed": 1}]
    options = {"prompt": words(0, 150), "maxGeneratedTokens": 300, "samplers": samplers}
    (result,) = await assert_same_as_plain(start, model, runner, [options])
    assert 10 < result.last.timings.acceptedTokens < result.last.timings.draftedTokens


async def test_long_prompt_is_sliced_finer_beside_a_live_stream(start):
    runner = await start(nCtx=4096, nSeqMax=2, nUbatch=4096, nBatch=4096)
    live = runner.createGenerationStream({"prompt": "a", "maxGeneratedTokens": -1})
    await anext(live)
    await anext(live)
    reading = runner.createGenerationStream({"prompt": words(1, 3000), "maxGeneratedTokens": 0})
    held = set()
    while 3000 not in held:
        held.add((await runner.metrics()).slots[1].tokens)
    await reading.text()
    assert len(held) > 3


async def test_real_model_copies_text_with_the_same_tokens_in_fewer_steps(start):
    model = resolve_model(f"{SMOL}:F16")
    sentence = (
        "The committee met on Tuesday, and agreed that the old bridge must close for repairs."
    )
    prompt = f"{sentence}\n{sentence}\n{sentence}\nThe"
    runner = await start(model, **TUNED)
    await assert_same_as_plain(start, model, runner, [{"prompt": prompt, "maxGeneratedTokens": 30}])
    assert (await runner.metrics()).steps < 10
