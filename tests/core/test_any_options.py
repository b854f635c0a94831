"""No option, in any combination, aborts the process: each call works or raises a LlamaError.

The values are drawn from the validator's own tables, so new options are covered as they come.
"""

import asyncio
import os
import random
import sys
import warnings
from collections import Counter

import pytest

from llamarunner import LlamaError, LlamaRunner
from llamarunner._options import METHODS, rules
from tests.support import tiny_models
from tests.support.running import run_python

TEXTS = [
    "",
    "a",
    "hello the",
    "<|im_end|>",
    "\0",
    "\ud800",
    "🦙" * 9,
    "user",
    "assistant",
    " " * 99,
]
JUNK = [None, -1, 2**64, float("nan"), "x", [], {}, [[]], b"x"]
# Valid values that would only make the test slow, or fill the machine's memory.
MOST = {"nCtx": 600, "nCtxTotal": 600, "nThreads": 3, "nThreadsBatch": 3, "nSeqMax": 40}
FIXED = {
    "grammar": ['root ::= "a"+', "root ::= [^a]{3}", 'root ::= ""', "root ::= <[2]>", "root"],
    "jsonSchema": [{}, {"type": "integer"}, {"type": "object"}, {"enum": []}],
    "chatTemplate": [tiny_models.CHATML, "{{ messages }}", "x"],
}


def draw(rule, rng, name=""):
    if rng.random() < 0.003:
        return rng.choice(JUNK)
    if name in FIXED:
        return rng.choice(FIXED[name])
    match rule:
        case rules.Boolean():
            return rng.random() < 0.5
        case rules.Integer(low=low, high=high):
            high = MOST.get(name, high)
            value = rng.choice([low, high, -1, 0, 1, 2, 3, 7, 33, rng.randrange(280)])
            return min(max(value, low), high)
        case rules.Number(low=low, high=high):
            value = rng.choice([low, high, 0, 1e-44, 1e-9, 1, -1, rng.random(), rng.uniform(0, 9)])
            return "-inf" if rule.allow_ban and value == 0 else min(max(value, low), high)
        case rules.Text():
            return rng.choice(TEXTS[rule.shortest :])
        case rules.OneOf():
            return rng.choice(rule.values)
        case rules.List():
            return [draw(rule.item, rng) for _ in range(rng.choice([rule.shortest, 1, 2, 4]))]
        case rules.Either():
            return draw(rng.choice(rule.rules), rng)
        case rules.Dictionary():
            chance = 0.6 if name in ("", "context") and len(rule.keys) < 20 else 0.12
            chance = 0.7 if any(key.name == "topK" for key in rule.keys) else chance
            keys = [key for key in rule.keys if key.required or rng.random() < chance]
            return {key.name: draw(key.rule, rng, key.name) for key in keys}
    return {"enable_thinking": False}


def call_options(method, rng):
    options = draw(METHODS[method].params, rng, method)
    if METHODS[method].streams and isinstance(options, dict):
        samplers = draw(METHODS["createGenerationStream"].params.keys[0].rule, rng)
        options |= {"samplers": samplers, "maxGeneratedTokens": rng.choice([0, 1, 5, 40])}
    return options


# Where llama.cpp would have aborted. These models are sound, so an option is at fault.
FAILED_CHECK = "llama.cpp's check"


async def attempt(outcomes, call):
    try:
        await call()
        outcomes["worked"] += 1
    except LlamaError as error:
        outcomes[error.code] += 1
        if type(error) is LlamaError or FAILED_CHECK in str(error):
            print(error, file=sys.stderr)


async def exercise(seed, rounds, models, adapter):
    warnings.simplefilter("ignore")
    rng, outcomes = random.Random(seed), Counter()
    methods = [name for name, method in METHODS.items() if not method.takes_blob]
    methods += ["createGenerationStream"] * 8

    async def use(runner, method, options):
        call = runner._session.call("", method, options)
        while await call.next():
            pass

    for _ in range(rounds):
        async with LlamaRunner() as runner:
            options = draw(METHODS["initialize"].params, rng)
            try:
                await runner.initialize(options, rng.choice(models))
            except LlamaError as error:
                if FAILED_CHECK in str(error):
                    print(error, file=sys.stderr)
                continue
            await attempt(outcomes, lambda runner=runner: runner.loadAdapter(adapter))
            calls = [(runner, name, call_options(name, rng)) for name in rng.choices(methods, k=25)]
            await asyncio.gather(*(attempt(outcomes, lambda c=call: use(*c)) for call in calls))
    print(outcomes["worked"], outcomes["invalid-option"])


@pytest.mark.parametrize(
    ("seed", "rounds"), [(1, 120), pytest.param(2, 1500, marks=pytest.mark.heavy)]
)
def test_random_options_never_abort(tiny, sliding, recurrent, tmp_path, seed, rounds):
    models = [tiny, sliding, recurrent, tiny_models.write_gpt2(tmp_path / "gpt2.gguf")]
    models.append(tiny_models.write_llama(tmp_path / "odd.gguf", head_dim=48, tokenizer="spm"))
    adapter = tiny_models.write_lora(tmp_path / "lora.gguf", seed=1)
    script = f"""
        import asyncio, sys
        from tests.core.test_any_options import exercise
        asyncio.run(exercise({seed}, {rounds}, sys.argv[2:], sys.argv[1]))
    """
    # More threads than cores would otherwise spin against each other.
    environment = os.environ | {"OMP_WAIT_POLICY": "passive"}
    finished = run_python(script, adapter, *models, env=environment)
    assert (finished.returncode, finished.stderr) == (0, "")
    worked, refused = map(int, finished.stdout.split())
    assert min(worked, refused) > 2 * rounds
