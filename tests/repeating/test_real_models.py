"""Seeded and greedy replies of real models repeat, with the defaults, through every interface."""

import json
import os
import random
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pydoc_data.topics import topics

import numpy as np
import pytest

from benchmarks.models import EXPERTS, MEDIUM
from llamarunner import load
from llamarunner._models import resolve_model
from tests import reference
from tests.kernels.variants import NATIVE
from tests.repeating.mixes import assert_same_in_a_crowd, lone_outcomes, random_requests
from tests.server.process import command, running

pytestmark = pytest.mark.usefixtures("own_kernels")

SYSTEM = "You are a patient guide at a nature reserve, who likes to go into detail. " * 8
QUESTIONS = [f"Tell a story about {each}." for each in ("a pelican", "the tide", "rain", "a gull")]
# A temperature and a seed.
DRAWS = [(0, 0), (0.8, 1), (0.8, 2)]
ASKED = [(question, *draw) for question in QUESTIONS for draw in DRAWS]
LENGTH = 48
PROSE = " ".join(topics["specialnames"].split())[:20_000]


async def _python_replies(model):
    async with load(model) as runner:
        chance, tokens = random.Random(0), await runner.tokenize(PROSE)

        def text(length):
            return tokens[(first := chance.randrange(len(tokens) - length)) : first + length]

        requests = [each for each in random_requests(chance, text, 12, 600) if "samplers" in each]
        await assert_same_in_a_crowd(runner, requests, await lone_outcomes(runner, requests), 0)
        # Each has a cache of its own, so each is a cold run.
        options = {"system": SYSTEM, "max_tokens": LENGTH}
        return [
            (
                await runner.scoped(f"{question} {seed}").ask(
                    question, temperature=heat, seed=seed, **options
                )
            ).text
            for question, heat, seed in ASKED
        ]


def python_replies(model, variables):
    source = f"""
        import asyncio, json, sys
        from {__name__} import _python_replies
        print(json.dumps(asyncio.run(_python_replies(sys.argv[1]))))
    """
    finished = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source), model], capture_output=True, env=variables
    )
    assert finished.returncode == 0, finished.stderr.decode()
    return json.loads(finished.stdout)


def http_replies(model, variables):
    """All at once, and then again from the cache."""

    def reply(asked):
        question, heat, seed = asked
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
        body = {"messages": messages, "temperature": heat, "seed": seed, "max_tokens": LENGTH}
        return server.post("/v1/chat/completions", **body)["choices"][0]["message"]["content"]

    with running(command("-m", model), env=variables) as server, ThreadPoolExecutor(12) as pool:
        return [list(pool.map(reply, ASKED)) for _ in range(2)]


def cli_reply(model, variables, question, heat, seed):
    flags = ["-p", question, "-sys", SYSTEM, "--temp", heat, "--seed", seed, "-n", LENGTH]
    arguments = [sys.executable, "-m", "llamarunner", "run", "-m", model, "-t", 1, "--json", *flags]
    finished = subprocess.run(list(map(str, arguments)), capture_output=True, env=variables)
    return json.loads(finished.stdout)["response"]


@pytest.mark.heavy
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", [MEDIUM, EXPERTS])
@pytest.mark.parametrize("variant", NATIVE)
def test_every_interface_gives_the_same_reply(name, variant):
    model, variables = resolve_model(name), os.environ | {"LLAMARUNNER_KERNELS": variant}
    expected = python_replies(model, variables)
    assert len(set(expected)) == len(ASKED)
    assert http_replies(model, variables) == [expected, expected]
    assert [cli_reply(model, variables, *each) for each in ASKED[:3]] == expected[:3]


TEXTS = [PROSE[first:][:length] for first in range(0, 4000, 1000) for length in (9, 130, 600)]


async def test_an_encoders_vector_does_not_depend_on_its_batch():
    async with load(reference.read("embeddings")["model"]) as runner:
        alone = [(await runner.embed({"inputs": [text]}))[0] for text in TEXTS]
        assert np.array_equal(await runner.embed({"inputs": TEXTS}), alone)


async def test_a_documents_score_does_not_depend_on_the_others():
    async with load(reference.read("rerank")["model"]) as runner:

        async def scores(documents):
            ranked = await runner.rerank({"query": "What is it about?", "documents": documents})
            return {documents[each.index]: each.score for each in ranked}

        assert await scores(TEXTS) == {text: (await scores([text]))[text] for text in TEXTS}
