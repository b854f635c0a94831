"""What the gate refuses, and what it says."""

import json
import math
import re
from importlib import resources

import jsonschema
import numpy as np
import pytest

import llamarunner
from llamarunner import ContextOverflowError, LlamaError, OptionError, QueueFullError
from llamarunner._options import METHODS, validate
from llamarunner._options.tables import METHOD_SPELLINGS
from tests.support.running import generate


def stage(**keys):
    return {"samplers": [{"type": "top-p"}, keys]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (stage(type="top-k", topk=4), "samplers[1].topk: unknown key; did you mean topK?"),
        (stage(type="top_k"), "did you mean top-k?"),
        (stage(topK=4), "samplers[1].type: is required"),
        (stage(type="top-k", topK=4, top_k=4), "samplers[1].top_k: is the same key as topK"),
        (stage(type="top-k", topK=2**31), "samplers[1].topK: must be from"),
        (stage(type="top-k", topK=10**5000), "got a huge integer"),
        (stage(type="top-k", topK=1.5), "expected an integer, got 1.5"),
        (stage(type="top-k", topK=True), "expected an integer, got True"),
        (stage(type="top-k", topK=math.nan), "expected an integer, got nan"),
        (stage(type="top-p", minKeep=-1), "minKeep: must be from 0"),
        (stage(type="temperature", temp=math.inf), "temp: must be finite"),
        (stage(type="temperature", temp=1e39), "temp: must be from"),
        (stage(type="temperature", temp="1"), "expected a number, got '1'"),
        (stage(type="penalties", penaltyRepeat=0), "must be above 0"),
        (stage(type="mirostat", mirostat=3), "must be from 0 to 2"),
        (stage(type="logit-bias", logitBias=[{"token": 1, "bias": math.inf}]), "must be finite"),
        (
            {"samplers": [{"type": "dist"}, {"type": "top-k"}]},
            "samplers[1]: top-k comes after dist",
        ),
        ({"samplers": [{"type": "mirostat", "mirostat": 2}] * 2}, "which has chosen the token"),
        ({"samplers": [{"type": "dist"}] * 65}, "has 65 items, and the limit is 64"),
        ({"samplers": {"type": "dist"}}, "samplers: expected a list"),
        ({"prompt": b"hi"}, "prompt: expected a string or a list"),
        ({"prompt": None}, "prompt: is required"),
        ({"prompt": "x" * (2**23 + 1)}, "characters, and the limit is 8,388,608"),
        ({"prompt": range(2**40)}, "items, and the limit is 2,097,152"),
        ({"stop": [""]}, "stop[0]: must not be empty"),
        ({"maxGeneratedTokens": -2}, "must be from -1"),
        ({"cachePrompt": 1}, "expected true or false"),
        ({"max_tokens": 1}, "max_tokens: unknown key; did you mean maxGeneratedTokens?"),
        (
            {"temperature": 1},
            "temperature: unknown key; did you mean temp, in an item of samplers?",
        ),
        ({"top_k": 1}, "top_k: unknown key; did you mean top_k, in an item of samplers?"),
        ({"addBosAndEos": 1}, "addBosAndEos: unknown key; did you mean addBosAndEos, in tokeniz"),
        ({3: 1}, "3: unknown key"),
        (
            {
                "tokenizationOptions": {
                    "parseSpecilControlTokens": True,
                    "parseSpecialControlTokens": True,
                }
            },
            "is the same key",
        ),
    ],
)
def test_bad_option_is_named(options, message):
    with pytest.raises(OptionError, match=re.escape(message)):
        validate("createGenerationStream", {"prompt": "hi"} | options)


def test_errors_have_their_bases_and_codes():
    assert all(issubclass(OptionError, base) for base in (LlamaError, TypeError, ValueError))
    errors = [name for name in llamarunner.__all__ if name.endswith("Error")]
    assert {name: getattr(llamarunner, name).code for name in errors} == {
        "ContextOverflowError": "context-overflow",
        "InvalidStateError": "invalid-state",
        "LlamaError": "engine-error",
        "ModelError": "invalid-model",
        "OptionError": "invalid-option",
        "QueueFullError": "queue-full",
        "SandboxError": "sandbox-unavailable",
        "ToolError": "tool-error",
        "WorkerCrashedError": "worker-crashed",
    }


def test_key_that_the_stage_does_not_read_warns_at_the_caller():
    with pytest.warns(UserWarning, match=r"samplers\[1\].temp: a top-k stage") as caught:
        validate("createGenerationStream", {"prompt": "hi"} | stage(type="top-k", temp=1))
    assert caught[0].filename == __file__


def test_canonical_form_is_plain_stable_and_fits_the_json_schema():
    bias = {"type": "logit-bias", "logit_bias": ({"token": np.int64(3), "bias": -np.inf},)}
    given = {"prompt": np.arange(2), "samplers": [bias], "max_generated_tokens": 40.0, "stop": None}
    canonical = validate("createGenerationStream", given)
    assert json.loads(json.dumps(canonical)) == {
        "prompt": [0, 1],
        "samplers": [{"type": "logit-bias", "logitBias": [{"token": 3, "bias": "-inf"}]}],
        "maxGeneratedTokens": 40,
    }
    assert validate("createGenerationStream", canonical) == canonical
    schema = json.loads(resources.files("llamarunner").joinpath("schema.json").read_text())
    checker = jsonschema.Draft202012Validator(schema | {"$ref": "#/$defs/LlamaChatOptions"})
    assert checker.is_valid(canonical)
    assert not checker.is_valid(canonical | {"maxGeneratedTokens": -2})


def test_runner_has_every_method_of_the_idl_in_both_spellings():
    assert set(METHODS) <= set(vars(llamarunner.LlamaRunner))
    for snake, name in METHOD_SPELLINGS.items():
        assert getattr(llamarunner.LlamaRunner, snake) is getattr(llamarunner.LlamaRunner, name)


async def test_queue_is_bounded_and_recovers(start):
    runner = await start()
    options = {"prompt": "a", "maxGeneratedTokens": 0}
    streams = [runner.createGenerationStream(options) for _ in range(4096)]
    with pytest.raises(QueueFullError, match="4096"):
        runner.createGenerationStream(options)
    await streams[-1].text()
    assert len((await generate(runner)).tokens) == 16


async def test_huge_prompt_is_refused_without_counting_it(start):
    with pytest.raises(ContextOverflowError, match=r"at least \d+ tokens .* 512"):
        await generate(await start(), "a" * 2**23)


async def test_very_long_words_and_many_markers_tokenize_whole(start, smol):
    runner = await start(smol)
    for text in ("é" * 100_000, " " * 100_000, "<|im_end|>" * 50_000):
        assert await runner.detokenize(await runner.tokenize(text)) == text
