import random

import numpy as np
import pytest
import pytest_asyncio

from llamarunner import OptionError
from tests.sampling import oracle
from tests.support.running import generate, generate_together, run_python
from tests.support.tiny_models import EOS, FIRST_BYTE, VOCAB_SIZE

PROMPT = [FIRST_BYTE + byte for byte in b"abcXabcYabcdZ the quick brown fox, JUMPS 0123456789 abc"]
BIASES = [{"token": 100, "bias": 3}, {"token": 7, "bias": 40}, {"token": 7, "bias": -20}]
BIASES += [{"token": token, "bias": -np.inf} for token in range(40, 70)]
WARM = {"type": "temperature", "temp": 2.5}
STAGES = [
    WARM,
    {"type": "logit-bias", "logitBias": BIASES},
    {"type": "top-k", "topK": 12},
    {"type": "top-p", "topP": 0.8},
    {"type": "top-p", "topP": 0.01, "minKeep": 4},
    {"type": "min-p", "minP": 0.1},
    {"type": "min-p", "minP": 0.99, "minKeep": 3},
    {"type": "top-n-sigma", "topNSigma": 0.7},
    {"type": "typical", "typP": 0.5},
    {"type": "tail-free", "tfsZ": 0.9},
    {"type": "xtc", "xtcProbability": 1, "xtcThreshold": 0.03},
    {"type": "temperature-ext", "temp": 1, "dynatempRange": 0.7, "dynatempExponent": 2},
    {"type": "penalties", "penaltyRepeat": 1.6, "penaltyLastN": -1},
    {"type": "penalties", "penaltyFreq": 0.4, "penaltyPresent": -2, "penaltyLastN": 9},
    {"type": "dry", "dryMultiplier": 2, "dryBase": 1.5},
    {"type": "dry", "dryMultiplier": 2, "dryBase": 2, "dryPenaltyLastN": 48, "dryAllowedLength": 1},
]
SELECTORS = [
    {"type": "dist"},
    {"type": "mirostat", "mirostat": 1, "mirostatTau": 2},
    {"type": "mirostat", "mirostat": 2, "mirostatTau": 2.5},
    {"type": "adaptive-p", "adaptiveTarget": 0.4},
]


@pytest_asyncio.fixture
async def runner(start):
    return await start()


async def assert_same_candidates(runner, stack, expected=None):
    logits = await runner.evaluate({"prompt": PROMPT})
    expected = oracle.run_stack(logits, stack, PROMPT) if expected is None else expected
    last = (await runner.traceSamplers({"prompt": PROMPT, "samplers": stack}))[-1]
    assert last.candidates == np.isfinite(expected).sum(), stack
    probabilities = oracle.softmax(expected)
    found = np.exp([each.logprob for each in last.top])
    assert found == pytest.approx(probabilities[[each.token for each in last.top]], abs=1e-4), stack
    assert found == pytest.approx(np.sort(probabilities)[::-1][: len(found)], abs=1e-4), stack


async def first_tokens(runner, stack, count):
    """Every stage that can be seeded gets a seed of its own."""

    def seeded(number):
        kinds = ("dist", "xtc", "mirostat", "adaptive-p")
        return [
            stage | {"seed": number * 64 + index} if stage["type"] in kinds else stage
            for index, stage in enumerate(stack)
        ]

    options = {"prompt": PROMPT, "maxGeneratedTokens": 1, "stopOnEndOfGenerationTokens": False}
    results = await generate_together(
        runner, [options | {"samplers": seeded(n)} for n in range(count)]
    )
    return [result.tokens[0] for result in results]


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage["type"])
async def test_stage_matches_numpy(runner, stage):
    logits = await runner.evaluate({"prompt": PROMPT})
    warm = oracle.run_stack(logits, [WARM], PROMPT)
    assert not np.array_equal(oracle.run_stack(warm, [stage], PROMPT), warm)
    await assert_same_candidates(runner, [WARM, stage])


async def test_stages_in_any_order_and_repeated(runner):
    rng = random.Random(1)
    logits = await runner.evaluate({"prompt": PROMPT})
    for _ in range(150):
        stack = rng.choices(STAGES, k=rng.randint(2, 6))
        with np.errstate(invalid="ignore"):
            steps = [oracle.run_stack(logits, stack[:n], PROMPT) for n in range(1, len(stack) + 1)]
        if all(np.isfinite(step).any() for step in steps):
            await assert_same_candidates(runner, stack)


async def test_a_trace_tells_what_became_of_unlikely_tokens(runner):
    logits = await runner.evaluate({"prompt": PROMPT})
    ranked = np.argsort(-logits).tolist()
    first, second, late, last = ranked[0], ranked[1], ranked[50], ranked[-1]
    biases = [{"token": first, "bias": -1000}, {"token": second, "bias": -np.inf}]
    stack = [{"type": "logit-bias", "logitBias": biases}, {"type": "top-k", "topK": 100}]
    options = {"prompt": PROMPT, "samplers": stack, "follow": [late, last]}
    model, biased, cut, _ = await runner.traceSamplers(options)
    others = [{each.token for each in stage.others} for stage in (model, biased, cut)]
    assert others == [{late, last}, {first, late, last}, {late}]
    expected = oracle.softmax(oracle.run_stack(logits, stack, PROMPT))[late]
    assert np.exp(cut.others[0].logprob) == pytest.approx(expected, rel=1e-3)
    with pytest.raises(OptionError, match=r"follow\[0\]"):
        await runner.traceSamplers(options | {"follow": [VOCAB_SIZE]})


async def test_generation_draws_from_what_the_stack_leaves(runner):
    """Generation takes short cuts that the trace does not, depending on the stack's order."""
    rng = random.Random(2)
    logits = await runner.evaluate({"prompt": PROMPT})
    sparse = [STAGES[1], STAGES[12], STAGES[13], STAGES[15]]
    stacks = [[*rng.sample(sparse, n), WARM, STAGES[2], rng.choice(STAGES[3:])] for n in range(5)]
    stacks += [[stage, WARM] for stage in sparse] + [[STAGES[2], *sparse, WARM]]
    for stack in stacks:
        draws = await first_tokens(runner, [*stack, {"type": "dist"}], 300)
        oracle.assert_drawn_from(draws, oracle.softmax(oracle.run_stack(logits, stack, PROMPT)))


@pytest.mark.parametrize("selector", SELECTORS, ids=lambda stage: stage["type"])
async def test_selector_draws_in_proportion(runner, selector):
    stack = [WARM, selector, {"type": "dist"}]
    expected = oracle.run_stack(await runner.evaluate({"prompt": PROMPT}), stack, PROMPT)
    oracle.assert_drawn_from(await first_tokens(runner, stack, 1000), oracle.softmax(expected))


async def test_xtc_acts_with_its_probability(runner):
    logits = await runner.evaluate({"prompt": PROMPT})
    xtc = {"type": "xtc", "xtcProbability": 0.3, "xtcThreshold": 0.03}
    cut, whole = (
        oracle.softmax(oracle.run_stack(logits, s, PROMPT)) for s in ([WARM, xtc], [WARM])
    )
    draws = await first_tokens(runner, [WARM, xtc, {"type": "dist"}], 1000)
    oracle.assert_drawn_from(draws, 0.3 * cut + 0.7 * whole)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("tau", [1.5, 3.5])
async def test_mirostat_holds_surprise_at_its_target(runner, version, tau):
    stage = {"type": "mirostat", "mirostat": version, "mirostatTau": tau, "mirostatEta": 0.2}
    stack = [WARM, stage | {"seed": 3}]
    tokens = (
        await generate(runner, PROMPT, 300, samplers=stack, stopOnEndOfGenerationTokens=False)
    ).tokens
    rows = await runner.evaluate({"prompt": PROMPT + tokens, "output": "all-logits"})
    mu, surprises = 2 * tau, []
    for row, token in zip(rows[len(PROMPT) - 1 :], tokens, strict=False):
        kept = oracle.mirostat(oracle.run_stack(row, [WARM], []), stage, mu)
        surprises.append(-np.log2(oracle.softmax(kept)[token]))
        mu -= 0.2 * (surprises[-1] - tau)
    assert np.mean(surprises) == pytest.approx(tau, abs=0.15)


async def test_penalties_follow_the_output_over_the_whole_context(runner):
    stack = [STAGES[12], STAGES[14] | {"dryAllowedLength": 1, "drySequenceBreakers": []}]
    stack.append({"type": "temperature", "temp": 0})
    tokens = (await generate(runner, PROMPT, 150, samplers=stack)).tokens
    rows = await runner.evaluate({"prompt": PROMPT + tokens, "output": "all-logits"})
    expected = [
        oracle.run_stack(rows[len(PROMPT) - 1 + n], stack, PROMPT + tokens[:n]).argmax()
        for n in range(150)
    ]
    assert tokens == expected


async def test_dry_stops_at_a_breaker(runner):
    stage = {"type": "dry", "dryMultiplier": 9, "dryBase": 2, "dryAllowedLength": 1}
    logits = (await runner.evaluate({"prompt": PROMPT})).astype(np.float64)
    expected = oracle.dry(logits, stage, PROMPT, breaker=FIRST_BYTE + ord("b"))
    assert not np.array_equal(expected, oracle.dry(logits, stage, PROMPT))
    await assert_same_candidates(runner, [stage | {"drySequenceBreakers": ["b"]}], expected)


async def test_infill_merges_prefixes_and_prefers_ending(runner):
    logits = await runner.evaluate({"prompt": PROMPT})
    hel, hello, x, z = [(await runner.tokenize(text))[0] for text in ("hel", "hello", "x", "z")]

    async def assert_infill(given, expected):
        with np.errstate(divide="ignore"):
            wanted, result = (
                np.log([p.get(t, 0) for t in range(VOCAB_SIZE)]) for p in (given, expected)
            )
        biases = [{"token": t, "bias": bias} for t, bias in enumerate(wanted - logits)]
        stack = [{"type": "logit-bias", "logitBias": biases}, {"type": "infill"}]
        await assert_same_candidates(runner, stack, result)

    await assert_infill({hel: 0.3, hello: 0.2, x: 0.4, z: 0.1}, {hel: 0.5, x: 0.4})
    await assert_infill({hel: 0.5, x: 0.3, EOS: 0.2}, {EOS: 1})


async def test_empty_stack_and_vanishing_temperatures_are_greedy(runner):
    greedy = (await generate(runner, PROMPT)).tokens
    assert greedy[0] == (await runner.evaluate({"prompt": PROMPT})).argmax()
    for temp in (0, -1, 1e-44):
        stack = [{"type": "temperature", "temp": temp}]
        assert (await generate(runner, PROMPT, samplers=stack)).tokens == greedy


async def test_stack_without_a_selector_draws_unseeded(runner):
    stack = [WARM, {"type": "mirostat", "mirostat": 0}]
    assert len({(await generate(runner, samplers=stack)).text for _ in range(3)}) == 3


async def test_largest_seed_repeats_too(runner):
    stack = [WARM, {"type": "dist", "seed": 2**32 - 1}]
    assert len({(await generate(runner, samplers=stack)).text for _ in range(3)}) == 1


async def test_banning_every_candidate_is_an_error(runner):
    best = int((await runner.evaluate({"prompt": PROMPT})).argmax())
    ban = {"type": "logit-bias", "logitBias": [{"token": best, "bias": -np.inf}]}
    with pytest.raises(OptionError, match=r"samplers\[1\]: bans every token"):
        await generate(runner, PROMPT, samplers=[{"type": "top-k", "topK": 1}, ban])


def test_fresh_processes_vary_unless_seeded(tiny):
    script = """
        import asyncio, sys, llamarunner
        async def main():
            async with llamarunner.load(sys.argv[1], {"context": {"nThreads": 1}}) as runner:
                for seed in (None, 5):
                    stack = [{"type": "temperature", "temp": 1}, {"type": "dist", "seed": seed}]
                    options = {"prompt": "a", "samplers": stack, "maxGeneratedTokens": 40}
                    print(ascii(await runner.createGenerationStream(options).text()))
        asyncio.run(main())
    """
    unseeded, seeded = zip(
        *(run_python(script, tiny).stdout.splitlines() for _ in range(5)), strict=True
    )
    assert (len(set(unseeded)), len(set(seeded))) == (5, 1)
