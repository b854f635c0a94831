"""Thousands of candidates take other paths than a few hundred: histograms, masks and threads."""

import itertools
import random
import re

import numpy as np
import pytest
import pytest_asyncio

from tests.sampling import oracle
from tests.sampling.test_samplers import PROMPT, SELECTORS, STAGES, assert_same_candidates
from tests.support.running import generate, generate_together
from tests.support.tiny_models import EOS, FIRST_BYTE, VOCAB_SIZE, byte_alphabet, write_llama

SPELLINGS = ["".join(each) for n in (2, 3, 4) for each in itertools.product('zq1é",#:}', repeat=n)]
HOT = {"type": "temperature", "temp": 6}
WIDE_STAGES = [
    {"type": "top-k", "topK": 3000},
    {"type": "top-p", "topP": 0.99},
    {"type": "top-p", "topP": 0.01, "minKeep": 1000},
    {"type": "min-p", "minP": 0.99, "minKeep": 700},
    {"type": "typical", "typP": 0.01, "minKeep": 900},
    {"type": "tail-free", "tfsZ": 0.999},
    {"type": "xtc", "xtcProbability": 1, "xtcThreshold": 0.0003},
]
TEXTS = {"type": "array", "items": {"type": "string", "maxLength": 2}, "uniqueItems": True}
CONSTRAINTS = [
    {"regex": '([zq]{1,3}é?,#){9}"1+"'},
    {"grammar": 'root ::= [^z]{20} "z" [é1]+ "}"'},
    {"jsonSchema": {"type": "object", "additionalProperties": {"type": "integer"}}},
    {"jsonSchema": TEXTS | {"minItems": 30}},
    {"jsonSchema": TEXTS | {"minItems": 30, "items": {"type": "string"}}},
]


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    alphabet = byte_alphabet()
    words = ["".join(alphabet[byte] for byte in text.encode()) for text in SPELLINGS]
    return write_llama(tmp_path_factory.mktemp("wide") / "wide.gguf", words=words)


@pytest_asyncio.fixture
async def runner(start, wide):
    return await start(wide, nThreads=2)


async def test_stages_match_numpy(runner):
    for stage in STAGES + WIDE_STAGES:
        await assert_same_candidates(runner, [stage])
        await assert_same_candidates(runner, [HOT, stage])


async def test_equal_logits_are_cut_by_their_ids(runner):
    logits = await runner.evaluate({"prompt": PROMPT})
    tied = np.flatnonzero(np.isfinite(logits))[::3].tolist()
    level = {"type": "logit-bias", "logitBias": [{"token": t, "bias": 1e20} for t in tied]}
    stack = [level, {"type": "top-p", "topP": 0.5}]
    last = (await runner.traceSamplers({"prompt": PROMPT, "samplers": stack}))[-1]
    assert last.candidates == -(-len(tied) // 2)
    assert [each.token for each in last.top] == tied[:20]


async def test_draws_are_in_proportion(runner):
    stack = [HOT, {"type": "top-p", "topP": 0.9}]
    logits = await runner.evaluate({"prompt": PROMPT})
    chances = oracle.softmax(oracle.run_stack(logits, stack, PROMPT))
    options = {"prompt": PROMPT, "maxGeneratedTokens": 1, "stopOnEndOfGenerationTokens": False}
    seeded = [options | {"samplers": [*stack, {"type": "dist", "seed": n}]} for n in range(1000)]
    draws = np.array([result.tokens[0] for result in await generate_together(runner, seeded)])
    assert chances[draws].min() > 0
    oracle.assert_drawn_from(draws // 400, np.bincount(np.arange(len(chances)) // 400, chances))


async def test_a_grammar_leaves_every_token_that_fits(runner):
    trace = await runner.traceSamplers({"prompt": PROMPT, "regex": "z*é?1*", "samplers": [HOT]})
    fitting = [text for text in SPELLINGS if re.fullmatch("z*é?1*", text)]
    others = [EOS, *(FIRST_BYTE + byte for byte in b"z1\xc3")]
    merged = [await runner.detokenize([token]) for token in range(FIRST_BYTE + 256, VOCAB_SIZE)]
    assert not any(re.fullmatch("z*é?1*", text) for text in merged)
    assert trace[0].candidates == len(fitting) + len(others)


@pytest.mark.parametrize("constraint", CONSTRAINTS, ids=range(len(CONSTRAINTS)))
async def test_a_mask_agrees_with_asking_about_each_token(runner, constraint):
    """A short `top-k` asks the grammar only about the likeliest tokens."""
    # The most typical of twelve tokens depends on all of them.
    asking = [{"type": "top-k", "topK": 12}, HOT, {"type": "typical", "typP": 0.001}]
    masking = [{"type": "min-p", "minP": 1e-30}, *asking]
    for length in range(4, 12):
        asked, masked = [
            await generate(runner, PROMPT[:length], 60, samplers=stack, **constraint)
            for stack in (asking, masking)
        ]
        assert masked.tokens == asked.tokens


async def test_streams_that_choose_side_by_side_choose_as_they_would_alone(runner):
    rng = random.Random(3)
    requests = [
        {"prompt": PROMPT[: 5 + n], "maxGeneratedTokens": 24, "topLogprobs": 2}
        | {"samplers": [HOT, rng.choice(WIDE_STAGES[:-1]), SELECTORS[n % 4] | {"seed": n}]}
        | rng.choice([{}, *CONSTRAINTS])
        for n in range(16)
    ]
    alone = [(await generate(runner, **request)).tokens for request in requests]
    assert [result.tokens for result in await generate_together(runner, requests)] == alone
