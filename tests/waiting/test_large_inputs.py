"""Large inputs are checked off the event loop, and give the results of small ones."""

import asyncio
import math
import random
import time
from types import MappingProxyType

import numpy as np
import pytest

from llamarunner import ContextOverflowError, InvalidStateError, OptionError
from llamarunner._backends.deferred import OptionsCopy
from llamarunner._loop import preparation as _preparation
from llamarunner._options import schemas, tables, validate
from tests.support import tiny_models
from tests.support.platforms import SANDBOX
from tests.support.running import generate, read, starter

from .work import chat_of, cpu_until_quiet, longest_hold, until_busy

WORDS = "the quick brown fox, 12 jumps.\n"


def biases(count, bias=0.0):
    entries = [{"token": 40 + at % 50, "bias": bias} for at in range(count)]
    return [{"type": "logit-bias", "logitBias": entries}, {"type": "top-k", "topK": 1}]


def tools(count):
    def parameters(number):
        fields = {f"field_{number}_{n}": {"type": "integer", "maximum": 500 + n} for n in range(8)}
        return {"type": "object", "properties": fields}

    return [{"function": {"name": f"f{n}", "parameters": parameters(n)}} for n in range(count)]


async def test_many_prompts_with_one_large_schema_compile_it_once(start, monkeypatch):
    runner, compiled = await start(nSeqMax=4), []
    compile_schema = schemas.compile_schema
    monkeypatch.setattr(
        schemas, "compile_schema", lambda *a: compiled.append(1) or compile_schema(*a)
    )
    values = [f"value {number}" for number in range(10_000)]
    options = {"prompt": "a", "jsonSchema": {"enum": values}}
    began = time.thread_time()
    streams = [runner.createGenerationStream(options) for _ in range(200)]
    assert time.thread_time() - began < 0.5  # it was 5.5 s
    assert (await streams[0].text())[1:-1] in values
    assert (await streams[8].text())[1:-1] in values
    assert len(compiled) <= 4  # one for each thread that started before the first had ended


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"messages": chat_of(1), "samplers": biases(128_000)},
        lambda: {"messages": chat_of(1), "tools": tools(100)},
        lambda: {"messages": chat_of(8001)},
    ],
    ids=["biases", "tools", "messages"],
)
async def test_the_event_loop_does_little_of_the_work(start, options):
    runner, given = await start(nCtx=500_000), options() | {"maxDurationMs": 0}
    began = time.process_time()
    async with longest_hold() as held:
        assert (await read(runner.createChatStream(given))).last.finishReason == "time"
    assert held[0] < (time.process_time() - began) / 4


async def test_ordinary_options_still_fail_at_the_call(start):
    runner = await start()
    bad_tool = {"function": {"name": "g", "strict": True, "parameters": {"$dynamicRef": "#"}}}
    for options, path in (
        ({"messages": [*chat_of(500), {"role": 7}]}, "messages[500].role"),
        (
            {"messages": chat_of(1), "tools": [*tools(2), bad_tool]},
            "tools[2].function.parameters.$dynamicRef",
        ),
        ({"messages": chat_of(1), "tools": tools(60), "grammar": "root ::= [a]"}, "grammar"),
        ({"messages": [{"role": "user", "content": "x" * 10**6}], "stop": 1}, "stop"),
        ({"messages": chat_of(1), "samplers": biases(600_000)}, "samplers[0].logitBias"),
    ):
        with pytest.raises(OptionError) as caught:
            runner.createChatStream(options)
        assert caught.value.path == path


@pytest.mark.parametrize("sandbox", [False, SANDBOX])
async def test_large_options_fail_and_warn_at_the_first_read(tiny, sandbox):
    async with starter(tiny, sandbox=sandbox) as start:
        runner, samplers = await start(), biases(20_000)
        samplers[1]["temp"] = 1
        stream = runner.createGenerationStream({"prompt": "a", "samplers": samplers})
        with pytest.warns(UserWarning, match="does not read this key") as warned:
            await anext(stream)
        assert [warning.filename for warning in warned] == [__file__]

        samplers[0]["logitBias"][-1]["token"] = -1
        stream = runner.createGenerationStream({"prompt": "a", "samplers": samplers})
        with pytest.raises(OptionError) as caught:
            await anext(stream)
        assert caught.value.path == "samplers[0].logitBias[19999].token"


async def test_a_deferred_call_has_the_options_as_they_were(start, monkeypatch):
    runner = await start()
    prompt, stop, entry = np.array([50, 51, 52]), ["never"], {"token": 70, "bias": 99}
    samplers = ({"type": "logit-bias", "logitBias": [MappingProxyType(entry)]},)
    monkeypatch.setattr(_preparation, "LOOP_ALLOWANCE", 0)
    with _preparation._threads.turn:
        stream = runner.createGenerationStream(
            {"prompt": prompt, "stop": stop, "samplers": samplers, "maxGeneratedTokens": 3}
        )
        prompt[:], stop[0], entry["token"] = 60, 7, 71
    result = await read(stream)
    assert (result.prompt_tokens, result.tokens) == ([50, 51, 52], [70] * 3)


@pytest.mark.parametrize(
    "odd",
    [
        {"bias": 1, "token": 41},
        {"token": 41, "bias": "-inf"},
        {"token": 41.0, "bias": np.float32(2)},
    ],
)
@pytest.mark.parametrize("count", [5, 3000])
def test_long_lists_are_copied_and_checked_as_short_ones_are(odd, count):
    for rest in (-math.inf, 0.5, 3):
        samplers = biases(count, rest)
        entries = samplers[0]["logitBias"]
        entries[3] = odd
        expected = [tables.LlamaLogitBias.check(entry, "") for entry in entries]
        copied = OptionsCopy({"prompt": "a", "samplers": samplers})
        entries[0]["token"] = 1
        checked = validate("createGenerationStream", copied.restore())
        assert checked["samplers"][0]["logitBias"] == expected


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e39, "1", True, None, [1]])
def test_a_bad_bias_among_many_is_named(bad):
    samplers = biases(3000, 1)
    samplers[0]["logitBias"][2500]["bias"] = bad
    with pytest.raises(OptionError) as caught:
        validate(
            "createGenerationStream", OptionsCopy({"prompt": "a", "samplers": samplers}).restore()
        )
    assert caught.value.path == "samplers[0].logitBias[2500].bias"


async def test_options_that_hold_themselves_or_double_are_refused(start, monkeypatch):
    runner, looped, doubled = await start(), {}, []
    looped["a"] = looped
    for _ in range(60):
        doubled = [doubled, doubled]
    monkeypatch.setattr(_preparation, "LOOP_ALLOWANCE", 0)
    for arguments, reason in ((looped, "nested more than"), ({"a": doubled}, "has more than")):
        with pytest.raises(OptionError, match=reason):
            await runner.formatChat({"messages": chat_of(1), "templateArgs": arguments})


async def test_cancelling_or_closing_stops_the_checking(start):
    runner = await start()
    options = {"prompt": "a", "samplers": biases(1)}
    options["samplers"][0]["logitBias"] *= 500_000
    cancelled, closed = (runner.createGenerationStream(options) for _ in range(2))
    await until_busy()
    assert len((await generate(runner)).tokens) == 16
    cancelled.cancel()
    await runner.aclose()
    assert await cpu_until_quiet() < 0.5
    assert await cancelled.text() == ""
    with pytest.raises(InvalidStateError, match="closed"):
        await closed.text()


async def test_a_huge_text_is_refused_or_cut_without_being_tokenized(start):
    runner, text = await start(nCtx=256), WORDS * 250_000
    for call in (lambda: runner.embed({"inputs": [text]}), lambda: generate(runner, text)):
        with pytest.raises(ContextOverflowError, match="at least") as caught:
            await call()
        assert caught.value.details["isExact"] is False
        assert caught.value.details["tokens"] < len(text) / 100
    cut = await runner.embed({"inputs": [text], "truncate": True})
    np.testing.assert_array_equal(
        cut, await runner.embed({"inputs": [text[:9000]], "truncate": True})
    )


async def test_tokenizing_holds_up_nobody_and_stops_when_cancelled(start):
    runner = await start()
    slow = asyncio.ensure_future(runner.tokenize(WORDS * 250_000))
    await until_busy()
    assert len(await runner.tokenize("a")) == 1
    assert not slow.done()
    slow.cancel()
    assert await cpu_until_quiet() < 0.5


@pytest.mark.parametrize("tokenizer", ["bpe", "spm", "real"])
async def test_a_text_that_is_tokenized_in_pieces_has_the_tokens_of_its_words(
    start, tmp_path, smol, tokenizer
):
    model = (
        smol
        if tokenizer == "real"
        else tiny_models.write_llama(tmp_path / "m.gguf", tokenizer=tokenizer)
    )
    runner, chance = await start(model), random.Random(0)
    parts = ["the", "hello", " ", " ", "  ", "\n", "\n\n", ".", "42", "é", "模型", "'s"]
    block = "a" + "".join(chance.choices(parts, k=701)) + "z"
    one, two = await runner.tokenize(block), await runner.tokenize(f"{block} {block}")
    # The block is too short to be cut, and the cuts fall all over it.
    assert await runner.tokenize(" ".join([block] * 200)) == one + two[len(one) :] * 199
