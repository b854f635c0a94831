"""Steps that find the likeliest tokens from a sketch choose as if they had computed every logit."""

import asyncio
import logging
import random
import string
from pydoc_data.topics import topics

import anyio
import numpy as np
import pytest

from llamarunner import load, quantize
from tests.support import tiny_architectures
from tests.support.running import SMOL, generate, read
from tests.support.scores import cold_logits, log_softmax, some_tokens

pytestmark = pytest.mark.usefixtures("own_kernels")

_chance = random.Random(0)
WORDS = sorted(
    {"".join(_chance.choices(string.ascii_lowercase + '"1', k=5)) for _ in range(40_000)},
    key=lambda word: word[::-1],
)
DRAW = {"type": "dist", "seed": 1}
HOT = {"type": "temperature", "temp": 3}
TOP = {"type": "top-k", "topK": 12}
STACKS = {
    "greedy": [],
    "top-k": [TOP, HOT, DRAW],
    "min-p": [HOT, {"type": "min-p", "minP": 0.4}, DRAW],
    "min-keep": [{"type": "min-p", "minP": 0.9, "minKeep": 15}, HOT, DRAW],
    "penalties": [{"type": "penalties", "penaltyPresent": 30}, TOP, HOT, DRAW],
    "rewards": [{"type": "penalties", "penaltyPresent": -14}, TOP, HOT, DRAW],
    "biases": [
        {"type": "logit-bias", "logitBias": [{"token": at, "bias": 13} for at in (900, 7000)]},
        *(TOP, HOT, DRAW),
    ],
    "top-p": [{"type": "top-p", "topP": 0.99}, HOT, DRAW],
}
REQUESTS = {name: {"samplers": stack} for name, stack in STACKS.items()} | {
    "regex": {"samplers": STACKS["top-k"], "regex": "[^a-c]*"},
    "string": {"jsonSchema": {"type": "array", "items": {"type": "string"}, "minItems": 30}},
}


@pytest.fixture(scope="module", params=["qwen35", "gemma4", "gpt_oss"])
def large_vocabulary(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    path = getattr(tiny_architectures, f"write_{request.param}")(folder / "m.gguf", words=WORDS)
    return quantize(path, folder / "q.gguf", "F16")


async def sketch(runner, caplog, prompt):
    with caplog.at_level(logging.DEBUG, "llamarunner.engine"), anyio.fail_after(60):
        await generate(runner, prompt, 48, speculation=False, stopOnEndOfGenerationTokens=False)
        while "has been sketched" not in caplog.text:
            await anyio.sleep(0.01)
            await runner.metrics()


def choices(result):
    scores = [each for chunk in result.phase("generation") for each in chunk.logprobs or ()]
    return [[(top.token, top.logprob) for top in (each, *each.top)] for each in scores]


async def test_every_stack_draws_from_the_same_candidates(start, large_vocabulary, caplog):
    runner = await start(large_vocabulary, nThreads=2)
    await sketch(runner, caplog, some_tokens(5))
    common = {"maxGeneratedTokens": 40, "topLogprobs": 20, "postSamplingLogprobs": True}
    requests = {
        name: common | request | {"prompt": some_tokens(5, at)}
        for at, (name, request) in enumerate(REQUESTS.items())
    }
    expected = {}
    for name, request in requests.items():
        # A logits processor sees every logit.
        whole = runner.createGenerationStream(request, logits_processor=lambda _, logits: logits)
        expected[name] = choices(await read(whole))
        assert len(expected[name]) >= 10
        assert choices(await read(runner.createGenerationStream(request))) == expected[name], name

    pair = ("min-p", "penalties")
    together = await asyncio.gather(
        *(read(runner.createGenerationStream(requests[n])) for n in pair)
    )
    assert list(map(choices, together)) == [expected[name] for name in pair]


async def test_the_estimate_counts_the_sketch(start, large_vocabulary):
    runners = [await start(large_vocabulary, ownKernels=own) for own in (True, False)]
    ours, theirs = [(await runner.info()).memory.otherBytes for runner in runners]
    assert ours - theirs == pytest.approx(len(WORDS) * (256 * 3 / 8 + 8), rel=0.02)


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("positions", [400, pytest.param(100_000, marks=pytest.mark.heavy)])
async def test_a_real_model_misses_none_of_its_forty_likeliest(caplog, positions):
    length, texts = 200, [" ".join(text.split())[:200] for text in topics.values()]
    async with load(SMOL) as runner:
        await sketch(runner, caplog, "Once upon a time")
        for seed in range(positions // length):
            prompt = await runner.tokenize(texts[seed % len(texts)])
            result = await generate(
                runner,
                prompt,
                length,
                samplers=[{"type": "top-k", "topK": 40}, {"type": "dist", "seed": seed}],
                topLogprobs=40,
                postSamplingLogprobs=True,
                stopOnEndOfGenerationTokens=False,
            )
            logits = await cold_logits(runner, prompt + result.tokens[:-1], output="all-logits")
            for row, (_, *best) in zip(logits[len(prompt) - 1 :], choices(result), strict=True):
                tokens, logprobs = zip(*best, strict=True)
                np.testing.assert_array_equal(row[list(tokens)], np.sort(row)[:-41:-1])
                np.testing.assert_allclose(logprobs, log_softmax(row[list(tokens)]), atol=1e-4)
