"""Fields that OpenAI's and vLLM's clients send, and that llama-server lacks."""

import json
import re

import anyio
import httpx2
import numpy as np
import pytest

from llamarunner.server import create_app
from llamarunner.server._http import events
from tests.chat.families import FAMILIES
from tests.server.process import HELLO, assert_no_server_error
from tests.support import tiny_models
from tests.support.running import until
from tests.support.scores import cold_logits, log_softmax, some_tokens

CHAT = "/v1/chat/completions"
NULL = {"name": "f", "parameters": {"additionalProperties": False}}


def http_to(runner):
    return httpx2.AsyncClient(
        transport=httpx2.ASGITransport(create_app(runner)), base_url="http://app"
    )


async def test_biases_by_token_text_are_not_taken_for_ids(start):
    body = {"prompt": "a", "max_tokens": 1, "logit_bias": {"7": 5}}
    async with http_to(await start()) as http:
        for kind, status in (("input_ids", 200), ("tokens", 400)):
            reply = await http.post("/v1/completions", json=body | {"logit_bias_type": kind})
            assert reply.status_code == status


async def test_echo_gives_the_scores_of_evaluate(start, any_architecture):
    runner, prompt = await start(any_architecture), some_tokens(300)
    asked = {"prompt": [prompt, prompt[:1]], "echo": True, "logprobs": 2, "temperature": 0}
    rows = log_softmax(await cold_logits(runner, prompt, output="all-logits"))
    async with http_to(runner) as http:
        # lm-eval drops the last entry, so a text that ends at once needs one too.
        for count, bias in ((0, []), (1, []), (1, [[tiny_models.EOS, 100]])):
            body = asked | {"max_tokens": count, "logit_bias": bias}
            long, short = (await http.post("/v1/completions", json=body)).json()["choices"]
            scores = long["logprobs"]
            assert (len(scores["tokens"]), len(short["logprobs"]["tokens"])) == (
                300 + count,
                1 + count,
            )
            assert (scores["token_logprobs"][0], scores["top_logprobs"][0]) == (None, None)
            assert scores["token_logprobs"][1:300] == pytest.approx(
                rows[range(299), prompt[1:]], abs=1e-5
            )
            best = [max(each.values()) for each in scores["top_logprobs"][1:]]
            assert best == pytest.approx(rows[: len(best)].max(axis=1), abs=1e-5)
            assert long["text"].startswith(await runner.detokenize(prompt))


def test_an_echo_streams_too(server):
    asked = {
        "prompt": "hello there",
        "echo": True,
        "logprobs": 1,
        "max_tokens": 4,
        "temperature": 0,
    }
    [whole] = server.post("/v1/completions", **asked)["choices"]
    *events, _ = server.post("/v1/completions", **asked, stream=True)
    pieces = [event["choices"][0] for event in events]
    assert (
        "".join(each["text"] for each in pieces)
        == whole["text"]
        == "".join(whole["logprobs"]["tokens"])
    )
    offsets = [at for each in pieces if each["logprobs"] for at in each["logprobs"]["text_offset"]]
    assert offsets == whole["logprobs"]["text_offset"]
    assert all(map(whole["text"].startswith, whole["logprobs"]["tokens"], offsets))
    too_many = asked | {"prompt": "x" * 1100, "logprobs": 256}
    assert server.refusal("/v1/completions", **too_many).startswith("echo: asks for more")
    [plain] = server.post("/v1/completions", **asked | {"logprobs": None})["choices"]
    assert (plain["text"], plain["logprobs"]) == (whole["text"], None)


@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"guided_json": {"const": 7}}, "7"),
        ({"guided_json": '{"const": 7}'}, "7"),
        ({"guided_choice": ["yes", "no"]}, "yes|no"),
        ({"guided_regex": r"\d{3}"}, r"\d{3}"),
        ({"guided_grammar": 'root ::= "a"'}, "a"),
        ({"structured_outputs": {"choice": ["b"], "json": None}}, "b"),
        ({"structured_outputs": {"json_object": True}}, r"\{.*"),
        ({"response_format": {"type": "json_schema", "schema": {"const": 8}}}, "8"),
        ({"guided_regex": "ab", "stop_token_ids": [tiny_models.FIRST_BYTE + ord("b")]}, "a"),
        ({"guided_regex": "a", "logprobs": False, "top_logprobs": 0}, "a"),
    ],
)
def test_a_constraint_is_honoured(server, fields, pattern):
    reply = server.post(CHAT, messages=HELLO, max_tokens=9, **fields)
    assert re.fullmatch(pattern, reply["choices"][0]["message"]["content"], re.DOTALL)


def test_or_else_refused(server):
    grouped = {"structured_outputs": {"whitespace_pattern": " "}}
    assert server.refusal(CHAT, messages=HELLO, **grouped).startswith(
        "structured_outputs.whitespace"
    )
    assert "cannot be combined" in server.refusal(
        CHAT, messages=HELLO, guided_regex="a", guided_choice=["a"]
    )
    settings = server.post("/completion", prompt="a", n_predict=1, repetition_penalty=1.5)
    assert settings["generation_settings"]["repeat_penalty"] == 1.5
    settings = server.post("/completion", prompt="a", n_predict=1, mirostat_mode=2)
    assert settings["generation_settings"]["mirostat"] == 2


def test_the_older_functions_and_allowed_tools(server):
    asked = {"messages": HELLO, "functions": [NULL], "function_call": {"name": "f"}}
    [choice] = server.post(CHAT, **asked)["choices"]
    call = {"name": "f", "arguments": "{}"}
    assert (choice["finish_reason"], choice["message"]["function_call"]) == ("function_call", call)
    deltas = [
        event["choices"][0]["delta"] for event in server.post(CHAT, **asked, stream=True)[:-1]
    ]
    assert "".join(each.get("function_call", {}).get("arguments", "") for each in deltas) == "{}"
    assert_no_server_error(server, CHAT, json.loads(json.dumps(asked)), max_tokens=1)

    tools = [{"type": "function", "function": NULL | {"name": name}} for name in "abc"]
    allowed = {"mode": "required", "tools": [{"type": "function", "function": {"name": "b"}}]}
    asked = {"tools": tools, "tool_choice": {"type": "allowed_tools", "allowed_tools": allowed}}
    [choice] = server.post(CHAT, messages=HELLO, parallel_tool_calls=False, **asked)["choices"]
    assert [call["function"]["name"] for call in choice["message"]["tool_calls"]] == ["b"]
    assert_no_server_error(
        server,
        CHAT,
        {"tool_choice": asked["tool_choice"]},
        tools=tools,
        messages=HELLO,
        max_tokens=1,
    )


@pytest.mark.parametrize(("layout", "is_apart"), [("none", False), ("deepseek-legacy", True)])
async def test_reasoning_may_stay_in_the_content(scripted, layout, is_apart):
    client = await scripted(FAMILIES["qwen3"], "<think>Hmm.</think>Yes.")
    asked = {
        "model": "m",
        "messages": HELLO,
        "temperature": 0,
        "extra_body": {"reasoning_format": layout},
    }
    message = (await client.chat.completions.create(**asked)).choices[0].message
    assert (message.content, hasattr(message, "reasoning_content")) == (
        "<think>Hmm.</think>Yes.",
        is_apart,
    )
    events = await client.chat.completions.create(**asked, stream=True)
    assert (
        "".join([each.choices[0].delta.content or "" async for each in events]) == message.content
    )


def test_embeddings_may_be_shortened_and_name_the_model_that_ran(server, client):
    whole = client.embeddings.create(model="another", input="hello")
    short = client.embeddings.create(model="another", input="hello", dimensions=8).data[0].embedding
    start = np.array(whole.data[0].embedding[:8])
    assert (whole.model, short) == ("tiny", pytest.approx(start / np.linalg.norm(start), abs=1e-6))
    assert server.refusal("/v1/embeddings", input="a", dimensions=129).startswith("dimensions: ")
    assert "do not fit" in server.refusal("/v1/embeddings", input="x" * 9000)
    for fields in ({"truncate": True}, {"truncate_prompt_tokens": -1}):
        assert (
            server.post("/v1/embeddings", input="x" * 9000, **fields)["usage"]["total_tokens"]
            < 9000
        )
    assert client.models.retrieve("owner/name:Q8_0").id == "tiny"


def test_counts_are_whole_numbers(server):
    server.post("/completion", prompt="a", n_predict=1)
    assert re.search(
        r"^llamacpp:prompt_tokens_total [1-9]\d*$", server.http.get("/metrics").text, re.M
    )


@pytest.mark.parametrize(
    ("path", "ping"), [(CHAT, ": ping\n\n"), ("/v1/messages", "event: ping\n")]
)
async def test_a_silent_stream_gets_pings(start, monkeypatch, path, ping):
    monkeypatch.setattr(events, "PING_SECONDS", 0.01)
    runner = await start(nCtx=60_000)
    ahead = runner.createGenerationStream({"prompt": "a", "maxGeneratedTokens": -1})

    async def make_way():
        await until(runner, lambda metrics: metrics.queuedStreams == metrics.activeStreams == 1)
        await anyio.sleep(0.1)
        ahead.cancel()

    async with http_to(runner) as http, anyio.create_task_group() as tasks:
        tasks.start_soon(make_way)
        reply = await http.post(path, json={"messages": HELLO, "max_tokens": 2, "stream": True})
    assert (reply.text.startswith(ping), "error" in reply.text) == (True, False)


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt_logprobs": 0},
        {"truncate_prompt_tokens": 9},
        {"chat_template": "a"},
        {"documents": [{"text": "a"}]},
        {"add_special_tokens": True},
        {"web_search_options": {}},
        {"modalities": ["text", "audio"]},
    ],
    ids=str,
)
def test_a_field_that_would_change_the_answer_is_not_dropped(server, fields):
    assert server.refusal(CHAT, messages=HELLO, **fields).startswith(f"{next(iter(fields))}: ")


def test_the_stop_string_and_control_tokens_may_be_shown(server):
    asked = {"guided_regex": "abcd", "stop": "bc", "include_stop_str_in_output": True}
    assert server.post("/v1/completions", prompt="a", **asked)["choices"][0]["text"] == "abc"
    assert server.post(CHAT, messages=HELLO, **asked)["choices"][0]["message"]["content"] == "abc"
    *sent, _ = server.post(CHAT, messages=HELLO, stream=True, **asked)
    assert "".join(each["choices"][0]["delta"].get("content") or "" for each in sent) == "abc"
    marker = {"prompt": "a", "max_tokens": 1, "logit_bias": {"1": 100}}
    texts = [
        server.post("/v1/completions", **marker, skip_special_tokens=skips)["choices"][0]["text"]
        for skips in (True, False)
    ]
    assert texts == ["", "<|im_start|>"]
