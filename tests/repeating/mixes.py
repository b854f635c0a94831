"""Random mixes of requests, and the check that each gives what it gives alone."""

import asyncio
import random

import numpy as np

from tests.support.running import read

SAMPLERS = [{"type": "top-k", "topK": 20}, {"type": "temperature", "temp": 0.8}]
_FIELDS = {"n": {"type": "integer"}, "kind": {"enum": ["in", "out"]}, "ok": {"type": "boolean"}}
SCHEMA = {"type": "object", "properties": _FIELDS, "required": list(_FIELDS)}


def random_requests(chance, text, count, longest):
    """Prompts that branch off each other. `text(length)` makes that many tokens."""
    prompts = [text(longest)]
    while len(prompts) < count:
        stem = chance.choice(prompts)
        prompt = stem[: chance.choice([0, len(stem), chance.randrange(len(stem))])]
        prompts.append((prompt + text(chance.randint(1, longest // 8)))[:longest])
    requests = []
    for prompt in prompts:
        if chance.random() < 0.25:
            requests.append({"prompt": prompt, "output": chance.choice(["logits", "all-logits"])})
            continue
        seeded = [*SAMPLERS, {"type": "dist", "seed": chance.randrange(1000)}]
        requests.append(
            # A log-probability depends on every logit of its row. Under a grammar and without one,
            # only some logits are computed, unless another stream of the step needs them all.
            chance.choice(
                [{"topLogprobs": 3}] * 3 + [{"jsonSchema": SCHEMA, "greedyStructure": True}]
            )
            | {
                "prompt": prompt,
                "maxGeneratedTokens": chance.randint(1, 40),
                "samplers": chance.choice([[], seeded]),
            }
        )
    return requests


async def outcome(runner, request):
    if "output" in request:
        return np.asarray(await runner.evaluate(request)).tobytes()
    result = await read(runner.createGenerationStream(request))
    scores = [each for chunk in result.phase("generation") for each in chunk.logprobs or ()]
    return result.tokens, scores


async def lone_outcomes(runner, requests):
    cold = {"cachePrompt": False}
    plain = cold | {"speculation": False}
    return [
        await outcome(runner, each | (cold if "output" in each else plain)) for each in requests
    ]


async def _abandon(runner, request, chunks):
    stream = runner.createGenerationStream({"prompt": request["prompt"], "maxGeneratedTokens": 30})
    async for _ in stream:
        if (chunks := chunks - 1) <= 0:
            break


async def assert_same_in_a_crowd(runner, requests, expected, seed):
    """Asks for each twice, in waves of any size, among streams that are cancelled."""
    chance = random.Random(seed)
    waiting = chance.sample(2 * list(range(len(requests))), 2 * len(requests))
    while waiting:
        size = chance.randint(1, 8)
        wave, waiting = waiting[:size], waiting[size:]
        abandoned = _abandon(runner, chance.choice(requests), chance.randint(1, 6))
        _, *found = await asyncio.gather(abandoned, *(outcome(runner, requests[n]) for n in wave))
        different = [n for n, each in zip(wave, found, strict=True) if each != expected[n]]
        assert different == [], f"requests {different} differ in the wave {wave}"
