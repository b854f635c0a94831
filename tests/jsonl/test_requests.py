"""The protocol, over a socket and with a real engine."""

import base64
import inspect
import math
import random
import socket
import stat

import anyio
import numpy as np
import pytest

from llamarunner import LlamaRunner
from llamarunner._fields.server import FIELD_NAMES
from llamarunner._jsonl import conversation, serve_socket
from tests.contract.test_concurrency import is_idle
from tests.jsonl.talking import ENDLESS, connected, serving, text_of
from tests.support import tiny_models
from tests.support.platforms import SANDBOX, posix_only
from tests.support.running import generate, starter, until

GREEDY = {"prompt": "hello", "temp": 0, "n": 16}


async def test_completion(start, tmp_path):
    runner = await start()
    expected = await generate(runner)
    async with serving(runner, tmp_path) as client:
        *content, end = await client.ask(GREEDY)
        assert {key for line in content for key in line} == {"content"}
        assert (len(content) > 1, text_of(content)) == (True, expected.text)
        assert (end["finishReason"], end["usage"]["generatedTokens"]) == ("length", 16)

        whole, _ = await client.ask(GREEDY | {"stream": False, "return-tokens": True, "n_probs": 2})
        assert (whole["content"], whole["tokens"]) == (expected.text, expected.tokens)
        assert [len(each["top"]) for each in whole["logprobs"]] == [2] * 16

        *content, end = await client.ask(GREEDY | {"stop": expected.text[3:5]})
        assert (end["finishReason"], end["stopString"]) == ("stop", expected.text[3:5])
        ban = {"logit_bias": [[expected.tokens[0], -math.inf]], "return_tokens": True}
        assert (await client.ask(GREEDY | ban))[0]["tokens"][0] != expected.tokens[0]


async def test_a_salt_names_the_cache_scope(start, tmp_path):
    prompt = {"prompt": "Do not forget: my locker code is 4821."}
    async with serving(await start(nSeqMax=4), tmp_path) as client:
        await client.ask({"method": "evaluate", "params": prompt, "cache_salt": "a"})
        ends = [(await client.ask(GREEDY | prompt | {"cache_salt": each}))[-1] for each in "ba"]
        assert [end["usage"]["cachedTokens"] > 0 for end in ends] == [False, True]


async def test_chat_and_defaults(start, tmp_path):
    runner = await start()
    messages = [{"role": "user", "content": "a lone \ud800"}]
    expected = await runner.createChatStream({"messages": messages, "maxGeneratedTokens": 5}).text()
    async with serving(runner, tmp_path, temp=0, n=5) as client:
        request = {"messages": messages, "chat_template_kwargs": {"a": 1}}
        assert text_of(await client.ask(request)) == expected


async def test_requests_without_an_id_are_answered_in_order(start, tmp_path):
    async with serving(await start(nSeqMax=4), tmp_path) as client:
        await client.send(GREEDY | {"n": 200}, b"oops", {"method": "protocol"}, GREEDY | {"n": 1})
        answers = [await client.until_end() for _ in range(4)]
    assert answers[0][-1]["usage"]["generatedTokens"] == 200
    assert answers[1][0]["error"]["line"] == 2
    assert answers[2][0]["result"]["version"] == 1
    assert answers[3][-1]["usage"]["generatedTokens"] == 1


async def test_requests_with_ids_run_at_once_and_can_be_cancelled(start, tmp_path):
    runner = await start(nSeqMax=2)
    async with serving(runner, tmp_path) as client:
        await client.send(ENDLESS | {"id": "a"}, GREEDY | {"id": 0})
        lines = await client.until_end()
        assert {line["id"] for line in lines} <= {"a", 0}
        assert (lines[-1]["id"], lines[-1]["finishReason"]) == (0, "length")

        duplicate = (await client.ask(GREEDY | {"id": "a"}))[-1]
        assert ("id" in duplicate, duplicate["error"]["code"]) == (False, "duplicate-id")
        await client.send({"cancel": "unknown"})
        last = (await client.ask({"cancel": "a"}))[-1]
        assert last == {"id": "a", "end": True, "finishReason": "cancelled"}
        await until(runner, is_idle)
        assert (await client.ask(GREEDY | {"id": "a"}))[-1]["finishReason"] == "length"


async def test_input_waits_when_too_much_is_unfinished(start, tmp_path, monkeypatch):
    monkeypatch.setattr(conversation, "MAX_UNFINISHED_REQUESTS", 2)
    async with serving(await start(nSeqMax=4), tmp_path) as client:
        await client.send(*(GREEDY | {"id": number} for number in range(20)))
        started = set()
        for _ in range(20):
            lines = await client.until_end()
            started |= {line["id"] for line in lines}
            assert len(started) <= 2
            started.remove(lines[-1]["id"])


@pytest.mark.parametrize("sandbox", [False, SANDBOX])
async def test_methods(tiny, tmp_path, sandbox):
    async with starter(tiny, sandbox=sandbox) as start:
        runner = await start()
        async with serving(runner, tmp_path) as client:
            tokens = (await client.call("tokenize", {"text": "hello"}))["result"]
            assert (await client.call("detokenize", {"tokens": tokens}))["result"] == "hello"
            line = await client.call("embed", {"inputs": ["a", "b"]})
            rows = np.frombuffer(base64.b64decode(line["blob"]), "<f4")
            expected = await runner.embed({"inputs": ["a", "b"]})
            np.testing.assert_array_equal(rows.reshape(line["result"]["shape"]), expected)

            params = {"prompt": "hello", "maxGeneratedTokens": 16}
            lines = await client.ask({"method": "create_generation_stream", "params": params})
            pieces = [line["result"]["piece"] for line in lines]
            assert "".join(pieces) == "hello" + (await generate(runner)).text

            state = (await client.call("saveState", {"prompt": "hello"}))["blob"]
            await client.call("saveStateFile", {"prompt": "hello"}, path=str(tmp_path / "state"))
            adapter = tiny_models.write_lora(tmp_path / "lora.gguf", seed=1)
            await client.call("initialize", {"context": {"nThreads": 1}}, path=str(tiny))
            for data in ({"blob": state}, {"path": str(tmp_path / "state")}):
                assert (await client.call("loadState", **data))["result"]["tokens"] == tokens
            assert type((await client.call("loadAdapter", path=str(adapter)))["result"]) is int


async def test_every_method_of_the_runner_is_offered(start, tmp_path):
    functions = inspect.getmembers(LlamaRunner, inspect.isfunction)
    public = {function.__name__ for name, function in functions if not name.startswith("_")}
    async with serving(await start(), tmp_path) as client:
        offered = (await client.call("protocol"))["result"]["methods"]
    only_in_python = {"aclose", "scoped", "call", "ask", "ask_each", "chat", "choose", "split"}
    assert set(offered) == public - only_in_python | {"protocol"}


BAD_REQUESTS = [
    ({}, "invalid-request", "one of prompt, messages and method"),
    ({"prompt": "a", "messages": []}, "invalid-request", "one of"),
    ({"promt": "a"}, "invalid-option", "promt: unknown field; did you mean prompt?"),
    ({"prompt": "a", "\ud800": 1}, "invalid-option", "\ufffd: unknown field"),
    ({"prompt": "a", "temp": math.nan}, "invalid-option", "temp: must be finite"),
    ({"prompt": "a", "tools": []}, "invalid-option", "tools: needs messages"),
    ({"prompt": [-1]}, "invalid-option", "prompt[0]"),
    ({"prompt": [5] * 1000}, "context-overflow", "512"),
    ({"method": "tokenise"}, "unknown-method", "did you mean tokenize?"),
    ({"method": "call"}, "unknown-method", "no method"),
    ({"method": "tokenize", "text": "a"}, "invalid-option", "text: unknown field"),
    ({"method": "loadState"}, "invalid-request", "one of blob and path"),
    ({"method": "loadState", "blob": "?"}, "invalid-option", "not base64"),
    ({"method": "loadState", "path": 0}, "invalid-option", "path: expected a string"),
    ({"method": "initialize", "blob": "AAAA"}, "invalid-model", "the data"),
    (
        {"method": "saveStateFile", "params": {"prompt": "a"}, "path": "\0"},
        "invalid-option",
        "path",
    ),
]


async def test_bad_requests_get_an_error_and_the_server_carries_on(start, tmp_path):
    async with serving(await start(), tmp_path) as client:
        for number, (request, code, message) in enumerate(BAD_REQUESTS):
            (line,) = await client.ask(request | {"id": number})
            assert (line["id"], line["error"]["code"]) == (number, code)
            assert message in line["error"]["message"]
        assert (await client.ask(GREEDY))[-1]["finishReason"] == "length"


async def test_fuzzed_fields_are_served_or_refused(start, tmp_path):
    chance = random.Random(0)
    scalars = [
        None,
        True,
        False,
        0,
        -1,
        1,
        2,
        0.5,
        1e300,
        10**400,
        math.inf,
        "",
        "k",
        "٣",
        "\ud800",
    ]
    values = [*scalars, *([each] for each in scalars), *([[each, each]] for each in scalars)]
    values += [{key: each} for key in ("type", "1", "id") for each in scalars]
    codes = set()
    async with serving(await start(nCtx=32), tmp_path, n=1) as client:
        for name in (*FIELD_NAMES, "stream", "messages", "method", "version"):
            for value in chance.sample(values, 12):
                await client.send({"prompt": "a", name: value})
                error = (await client.until_end())[-1].get("error", {})
                assert error.get("code") != "engine-error", (name, value, error)
                codes.add(error.get("code"))
    assert codes >= {None, "invalid-option"}


@posix_only("Unix sockets in Python")
async def test_client_that_leaves_stops_its_work_and_no_other(start, tmp_path):
    runner = await start()
    async with (
        serving(runner, tmp_path) as staying,
        runner.createGenerationStream(
            {"prompt": "a", "maxGeneratedTokens": -1, "contextOverflow": "shift"}
        ) as blocker,
    ):
        async with connected(tmp_path / "s") as leaving:
            await leaving.send(ENDLESS)
            await until(runner, lambda now: now.queuedStreams == 1)
        await until(runner, lambda now: now.queuedStreams == 0)
        blocker.cancel()
        await staying.send(GREEDY)
        await staying.stream.send_eof()
        assert (await staying.until_end())[-1]["finishReason"] == "length"


@posix_only("Unix sockets in Python")
async def test_socket_file(start, tmp_path):
    runner = await start()
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(tmp_path / "s"))
    (tmp_path / "notes").write_text("mine")
    async with serving(runner, tmp_path) as client:
        assert stat.S_IMODE((tmp_path / "s").stat().st_mode) == 0o600
        for taken in ("s", "notes"):
            with pytest.raises(OSError, match=f"in use.*{taken}"):
                await serve_socket(runner, tmp_path / taken)
        with pytest.raises(OSError, match="needs a path"):
            await serve_socket(runner, "")
        await client.call("info")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("notes", "mine")]


def test_serves_on_trio(tiny, tmp_path):
    async def main():
        async with starter(tiny) as start, serving(await start(), tmp_path) as client:
            return await client.ask(GREEDY)

    assert anyio.run(main, backend="trio")[-1]["usage"]["generatedTokens"] == 16
