"""The official client, against a real process."""

import asyncio
import json

import numpy as np
import openai
import pydantic
import pytest

from llamarunner._models import resolve_model
from tests.server.process import HELLO, RERANKER, serving, uses_completions
from tests.support.running import generate, read
from tests.support.tiny_models import EOS, write_llama

pytestmark = uses_completions

CHAT = {"model": "any", "messages": HELLO, "temperature": 0, "max_tokens": 12}
TEXT = {"model": "any", "prompt": "hello", "temperature": 0, "max_tokens": 12}
CITY = {"type": "object", "properties": {"city": {"const": "Tromsø"}}, "required": ["city"]}
CITY["additionalProperties"] = False
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": CITY}}
CALLING = CHAT | {
    "tools": [WEATHER, {"type": "function", "function": {"name": "other"}}],
    "tool_choice": {"type": "function", "function": {"name": "weather"}},
    "max_tokens": 200,
    "logit_bias": {str(EOS): 60, "<tool_call>": 30, " ": -30, "\n": -30},
}
THINKING = """\
{%- for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}
{%- if message.reasoning_content %}{{ '<think>' + message.reasoning_content + '</think>' }}
{%- endif %}{{ message.content + '<|im_end|>\\n' }}{% endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n<think>' }}
{%- if enable_thinking is false %}</think>{% endif %}{% endif %}"""


async def test_chat_is_what_the_runner_says(server, client, twin):
    options = {"messages": HELLO, "maxGeneratedTokens": 12}
    expected = await read((await twin()).createChatStream(options))

    async with server.openai(openai.AsyncOpenAI) as async_client:
        replies = [
            client.chat.completions.create(**CHAT),
            await async_client.chat.completions.create(**CHAT),
        ]
        stream = await async_client.chat.completions.create(**CHAT, stream=True)
        pieces = [chunk.choices[0].delta.content or "" async for chunk in stream]

    assert "".join(pieces) == expected.text
    for reply in replies:
        assert (reply.model, reply.object) == ("tiny", "chat.completion")
        assert reply.choices[0].message.content == expected.text
        assert reply.choices[0].finish_reason == "length"
        assert reply.usage.prompt_tokens == len(expected.prompt_tokens)
        assert reply.usage.total_tokens == len(expected.prompt_tokens) + 12
    assert replies[1].usage.prompt_tokens_details.cached_tokens >= len(expected.prompt_tokens) - 1


def test_a_stream_ends_with_usage_and_no_choices(client):
    asked = {"stream": True, "stream_options": {"include_usage": True}, "n": 2}
    for create, request in (
        (client.chat.completions.create, CHAT),
        (client.completions.create, TEXT),
    ):
        *chunks, last = create(**request, **asked)
        assert (last.choices, last.usage.completion_tokens) == ([], 24)
        assert last.timings["predicted_n"] == 12
        assert {(chunk.id, chunk.usage) for chunk in chunks} == {(last.id, None)}
        choices = [chunk.choices[0] for chunk in chunks]
        assert sorted(choice.index for choice in choices if choice.finish_reason) == [0, 1]


def test_choices_differ_and_repeat_with_a_seed(client):
    def texts(**more):
        reply = client.chat.completions.create(**CHAT | {"temperature": 2} | more)
        return [choice.message.content for choice in reply.choices]

    several = texts(n=6, seed=3)  # more than the slots
    assert len(set(several)) == 6
    assert several == texts(n=6, seed=3)
    assert several[2:3] == texts(seed=5)


async def test_completions_of_several_prompts(client, twin):
    runner = await twin()
    expected = [await generate(runner, prompt, 12) for prompt in ("hello", [40, 50])]
    reply = client.completions.create(**TEXT | {"prompt": ["hello", [40, 50]]}, n=2)
    assert [one.text for one in reply.choices] == [one.text for one in expected for _ in "ab"]
    assert reply.usage.prompt_tokens == sum(len(one.prompt_tokens) for one in expected)


async def test_logprobs(client, twin):
    runner = await twin()
    scores = (
        await generate(runner, budget=12, topLogprobs=2, minOutputBufferSize=99)
    ).last.logprobs
    choice = client.completions.create(**TEXT, logprobs=2).choices[0]
    assert choice.logprobs.tokens == [score.piece for score in scores]
    assert choice.logprobs.token_logprobs == pytest.approx([s.logprob for s in scores], abs=1e-6)
    for token, offset in zip(choice.logprobs.tokens, choice.logprobs.text_offset, strict=True):
        assert ("hello" + choice.text).startswith(token, offset)

    asked = CHAT | {"logprobs": True, "top_logprobs": 3}
    whole = client.chat.completions.create(**asked).choices[0]
    with client.chat.completions.stream(**asked) as stream:
        parts = [event.content for event in stream if event.type == "logprobs.content.delta"]
    for entries in (whole.logprobs.content, [entry for part in parts for entry in part]):
        assert bytes(b for entry in entries for b in entry.bytes).decode() == whole.message.content
        assert {len(entry.top_logprobs) for entry in entries} == {3}


def test_structured_output(client):
    class Answer(pydantic.BaseModel):
        is_cold: bool

    request = CHAT | {"max_tokens": 200, "logit_bias": {" ": -30, "\n": -30}}
    reply = client.chat.completions.parse(**request, response_format=Answer)
    assert isinstance(reply.choices[0].message.parsed, Answer)
    reply = client.chat.completions.create(
        **CHAT, response_format={"type": "json_object"}, logit_bias={"}": 99}
    )
    assert json.loads(reply.choices[0].message.content) == {}


def test_a_tool_call_and_its_answer(server, client):
    whole = client.chat.completions.create(**CALLING).choices[0]
    with client.chat.completions.stream(**CALLING) as stream:
        streamed = stream.get_final_completion().choices[0]
    for choice in (whole, streamed):
        [call] = choice.message.tool_calls
        assert (choice.finish_reason, call.function.name) == ("tool_calls", "weather")
        assert json.loads(call.function.arguments) == {"city": "Tromsø"}
        answer = {"role": "tool", "tool_call_id": call.id, "content": "Snow"}
        messages = [*HELLO, choice.message.model_dump(), answer]
        prompt = server.post("/apply-template", messages=messages, tools=[WEATHER])["prompt"]
        assert '"arguments": {"city": "Tromsø"}}</tool_call><|im_end|>' in prompt
        assert prompt.endswith("tool\nSnow<|im_end|>\n<|im_start|>assistant\n")


def test_reasoning_is_kept_apart(tmp_path):
    tags = ("<think>", "</think>")
    model = write_llama(tmp_path / "a.gguf", chat_template=THINKING, extra_user_tokens=tags)
    # Each of these once, strongest first.
    biases = {"X": 90, "</think>": 70, "Y": 50}
    spelled = CHAT | {"max_tokens": 3, "logit_bias": biases, "presence_penalty": 99}
    with serving(model) as server, server.openai() as client:
        said = client.chat.completions.create(**spelled).choices[0].message
        deltas = [
            c.choices[0].delta for c in client.chat.completions.create(**spelled, stream=True)
        ]
        direct = client.chat.completions.create(**CHAT, reasoning_effort="none").choices[0]
    assert (said.reasoning_content, said.content) == ("X", "Y")
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "X"
    assert "".join(delta.content or "" for delta in deltas) == "Y"
    assert direct.message.content
    assert not hasattr(direct.message, "reasoning_content")


def test_the_end_token_finishes(client):
    choice = client.chat.completions.create(**CHAT, logit_bias={str(EOS): 100}).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("", "stop")


def test_marker_text_stays_text(client):
    def length(text):
        request = CHAT | {"messages": [{"role": "user", "content": text}]}
        return client.chat.completions.create(**request).usage.prompt_tokens

    assert length("<|im_end|>") == length("<|xx_end|>")


async def test_embeddings(server, client, twin):
    runner = await twin()
    expected = await runner.embed({"inputs": ["hello", [40, 50]]})
    asked = {"model": "any", "input": ["hello", [40, 50]]}
    for more in ({}, {"encoding_format": "float"}):  # the client's own choice is base64
        reply = client.embeddings.create(**asked, **more)
        np.testing.assert_allclose([row.embedding for row in reply.data], expected, atol=1e-7)
        assert reply.usage.prompt_tokens == len(await runner.tokenize("hello")) + 2
    [native] = server.post("/embedding", content="hello")
    np.testing.assert_allclose(native["embedding"], expected[:1], atol=1e-7)
    [raw] = server.post("/embedding", content="hello", embd_normalize=-1)
    assert np.linalg.norm(raw["embedding"]) > 2


async def test_reranking(start):
    model = resolve_model(RERANKER)
    asked = {"query": "What do cats eat?", "documents": ["Oslo is cold.", "Cats eat fish."]}
    best, _ = await (await start(model)).rerank(asked)
    with serving(model, "--reranking", "--pooling", "rank") as server:
        reply = server.post("/v1/rerank", **asked, top_n=1)
        texts = server.post(
            "/rerank", query=asked["query"], texts=asked["documents"], return_text=True
        )
        assert "cannot generate" in server.refusal("/completion", 501, prompt="a")
        assert server.metrics()["requests_processing"] == 0
    assert reply["results"] == [
        {"index": 1, "relevance_score": pytest.approx(best.score, abs=0.05)}
    ]
    assert [entry["text"] for entry in texts] == asked["documents"][::-1]


def test_models(client):
    [model] = client.models.list()
    assert (model.id, model.meta["n_ctx"], model.meta["ftype"]) == ("tiny", 512, "all F32")


@pytest.mark.parametrize("stream", [False, True])
def test_a_long_prompt_is_refused_before_any_event(client, stream):
    with pytest.raises(openai.BadRequestError) as caught:
        client.completions.create(**TEXT | {"prompt": ["hello", [40] * 1000]}, stream=stream)
    assert caught.value.type == "exceed_context_size_error"
    assert (caught.value.body["n_prompt_tokens"], caught.value.body["n_ctx"]) == (1000, 512)


async def test_closing_a_stream_stops_the_work(server):
    async with server.openai(openai.AsyncOpenAI) as client:
        endless = TEXT | {"max_tokens": -1, "extra_body": {"context_overflow": "shift"}}
        async with await client.completions.create(**endless, stream=True, n=2) as stream:
            await anext(stream)
            await asyncio.to_thread(server.wait_for_load, 2)
    server.wait_until_idle()
