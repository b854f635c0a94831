"""The mapping from llama-server's fields."""

import json
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

from llamarunner import OptionError
from llamarunner._fields.server import translate_fields
from llamarunner._options import validate
from llamarunner._options.samplers import SAMPLING_FIELDS
from tests.support.running import generate

LLAMA_SERVER = Path(__file__).parents[2] / "build/peers/bin/llama-server"


async def options_of(fields, defaults=None):
    options, _ = await translate_fields(None, fields, defaults)
    validate("createGenerationStream", {"prompt": "a", **options})
    return options


async def order_of(fields, defaults=None):
    return " ".join(stage["type"] for stage in (await options_of(fields, defaults))["samplers"])


async def test_order():
    assert await order_of({}) == "top-k top-p min-p temperature-ext dist"
    assert await order_of(dict.fromkeys(SAMPLING_FIELDS, 0.5) | INTEGERS) == (
        "penalties dry top-n-sigma top-k tail-free typical top-p min-p xtc temperature-ext "
        "adaptive-p"
    )
    assert await order_of({"mirostat": 2, "top_k": 1}) == "temperature mirostat"
    assert await order_of({"samplers": "tk"}) == "temperature-ext top-k dist"
    assert await order_of({"samplers": ["adaptive_p", "Nucleus"]}) == "top-p adaptive-p"
    assert await order_of({"samplers": []}) == "dist"


INTEGERS = {
    **dict.fromkeys(["top_k", "repeat_last_n", "dry_allowed_length", "dry_penalty_last_n"], 3),
    **{"min_keep": 3, "mirostat": 0, "dry_sequence_breakers": ["."], "dry_base": 2},
}


async def test_every_sampling_field_reaches_a_stage():
    fields = dict.fromkeys(SAMPLING_FIELDS, 0.5) | INTEGERS
    stages = [
        *(await options_of(fields))["samplers"],
        *(await options_of(fields | {"mirostat": 1}))["samplers"],
    ]
    found = {key: value for stage in stages for key, value in stage.items()}
    assert {name: found[field.key] for name, field in SAMPLING_FIELDS.items()} == fields | {
        "mirostat": 1
    }


async def test_spellings_and_values_that_mean_off():
    long = {"temperature": 0.5, "repeat_penalty": 1.5, "n_predict": 9, "top_k": 40}
    short = {"temp": 0.5, "repeat-penalty": 1.5, "n": 9, "top-k": 40.0}
    assert await options_of(short) == await options_of(long)
    off = {"seed": -1, "grammar": "", "n_probs": 0, "t_max_predict_ms": 0, "top_p": None}
    assert await options_of(off | {"n_indent": 0, "id_slot": -1}) == await options_of({})


async def test_what_is_not_ours_comes_back():
    rest = {"prompt": "a", "stream": True, "what-ever": None}
    assert (await translate_fields(None, rest | {"n": 1})).rest == rest


async def test_requests_override_defaults():
    stack = {"samplers": [{"type": "top-k"}]}
    assert (await options_of({"max_tokens": 1}, {"n": 2}))["maxGeneratedTokens"] == 1
    assert (await options_of({"seed": 4}, stack))["samplers"][-1] == {"type": "dist", "seed": 4}
    assert await order_of(stack, {"temp": 1}) == "top-k dist"
    assert await order_of({"temp": 1}, stack) == await order_of({})
    assert "grammar" not in await options_of({"json_schema": {}}, {"grammar": 'root ::= "a"'})


@pytest.mark.parametrize(
    "fields",
    [
        {"top-p": 2},
        {"temp": "hot"},
        {"n": 1, "max_tokens": 2},
        {"n_indent": -4},
        {"image_data": [{}]},
        {"post_sampling_probs": 1},
        {"samplers": ["top_q"]},
        {"samplers": [{"type": "dist"}], "top_k": 1},
        {"logit_bias": [[1]]},
        {"logit_bias": {"-1": 1}},
        {"logit_bias": [[1, True]]},
        {"response_format": {"type": "xml"}},
    ],
)
async def test_refusals_name_the_field(fields):
    with pytest.raises(OptionError, match=f"^{list(fields)[-1]}"):
        await options_of(fields)


async def test_biases_by_text_and_ignore_eos(start):
    runner = await start()
    (letter,) = await runner.tokenize("q")
    end = (await runner.info()).specialTokens.eos

    async def tokens(**fields):
        options, _ = await translate_fields(runner, {"n": 3, "temp": 0, **fields})
        return (await generate(runner, **options)).tokens

    assert await tokens(logit_bias={"q": 99}) == [letter] * 3
    assert letter not in await tokens(logit_bias=[["q", 99], [letter, False]])
    assert await tokens(logit_bias={str(end): 99}) == []
    assert len(await tokens(logit_bias={str(end): 99}, ignore_eos=True)) == 3


def complete(port, fields):
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/completion", json.dumps(fields).encode()
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        try:
            with direct.open(request) as response:
                return json.load(response)["tokens"]
        except OSError as error:  # still loading
            getattr(error, "close", lambda: None)()
            time.sleep(0.05)
    pytest.fail("llama-server did not answer")


@pytest.mark.heavy
@pytest.mark.skipif(not LLAMA_SERVER.exists(), reason="the peers are not built")
async def test_same_tokens_as_llama_server(start, smol):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["-m", smol, "--port", str(port), "-t", "1", "-c", "512", "-np", "1", "-fa", "off"]
    # Other arithmetic would move a draw that falls near the edge between two tokens.
    runner = await start(smol, ownKernels=False)
    prompt = "Names for a pet pelican"
    with subprocess.Popen([LLAMA_SERVER, *flags], stderr=subprocess.DEVNULL) as server:
        try:
            for fields in (
                {},
                {"temperature": 0.5, "repeat_penalty": 1.5},
                {"temperature": 1.5, "top_k": 10, "typical_p": 0.9, "presence_penalty": 1},
                {"dry_multiplier": 1, "xtc_probability": 0.5, "dynatemp_range": 0.5},
                {"samplers": ["temperature", "min_p", "top_k"], "logit_bias": [[" the", 3]]},
                {"mirostat": 2},
            ):
                fields |= {"seed": 5, "n_predict": 24, "ignore_eos": True, "cache_prompt": False}
                options, _ = await translate_fields(runner, fields)
                theirs = complete(port, {"prompt": prompt, "return_tokens": True, **fields})
                assert (await generate(runner, prompt, **options)).tokens == theirs, fields
        finally:
            server.kill()
