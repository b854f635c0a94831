"""Requests in the shapes that LangChain and pydantic-ai send. test_frameworks.py runs those."""

import json

import openai
import pytest

from llamarunner._models import resolve_model
from tests.chat.families import FAMILIES
from tests.chat.scripted import Family
from tests.server.process import EMBEDDER, HELLO, serving

QWEN = FAMILIES["qwen2.5"]
CALL = ("get_weather", {"city": "Paris"})
CITY = {"properties": {"city": {"type": "string"}}, "required": ["city"], "type": "object"}
FUNCTION = {"name": "get_weather", "parameters": CITY | {"additionalProperties": False}}
TOOLS = [{"type": "function", "function": FUNCTION}]
SCHEMA = {"properties": {"celsius": {"const": 17}}, "required": ["celsius"], "type": "object"}
STRICT = {
    "model": "local",
    "messages": HELLO,
    "tools": [{"type": "function", "function": FUNCTION | {"strict": True}}],
    "temperature": 0,
}
FORMAT = {"name": "Weather", "description": "The weather.", "strict": False, "schema": SCHEMA}
BOTH = STRICT | {"response_format": {"type": "json_schema", "json_schema": FORMAT}}
# What the model is shown of that request.
PROMPTED = {"tools": TOOLS, "jsonSchema": SCHEMA | {"description": FORMAT["description"]}}


async def formatted(client, messages):
    address = str(client.base_url.join("/apply-template"))
    return (await client.post(address, cast_to=object, body={"messages": messages}))["prompt"]


async def replies(client, request):
    """The content, calls and finish reason, which must be the same whole and streamed."""
    async with client.chat.completions.stream(**request) as stream:
        await stream.until_done()
        streamed = stream.current_completion_snapshot
    results = []
    for reply in (await client.chat.completions.create(**request), streamed):
        [choice] = reply.choices
        functions = [call.function for call in choice.message.tool_calls or ()]
        calls = [(function.name, json.loads(function.arguments)) for function in functions]
        results.append((choice.message.content or "", calls, choice.finish_reason))
    assert results[0] == results[1]
    return results[0]


@pytest.mark.parametrize(
    ("script", "reply"),
    [(QWEN.write([CALL]), ("", [CALL], "tool_calls")), ("{", ('{"celsius": 17}', [], "stop"))],
    ids=["call", "answer"],
)
async def test_beside_a_schema_a_tool_may_be_called(scripted, script, reply):
    assert await replies(await scripted(QWEN, script, **PROMPTED), BOTH) == reply


async def test_the_tool_choice_decides_over_the_schema(scripted):
    client = await scripted(QWEN, QWEN.write([CALL]), **PROMPTED)
    assert (await replies(client, BOTH | {"tool_choice": "required"}))[1] == [CALL]
    assert (await replies(client, BOTH | {"tool_choice": "none"}))[0] == '{"celsius": 17}'


async def test_a_response_format_is_best_effort_unless_it_is_strict(scripted):
    client = await scripted(QWEN, "")

    def asking(**more):
        described = {"name": "Weather", "schema": SCHEMA | {"$dynamicRef": "#"}} | more
        form = {"type": "json_schema", "json_schema": described}
        return client.chat.completions.create(model="local", messages=HELLO, response_format=form)

    with pytest.warns(UserWarning, match=r"jsonSchema\.\$dynamicRef: cannot be enforced"):
        assert (await asking()).choices[0].message.content == '{"celsius": 17}'
    with pytest.raises(openai.BadRequestError, match=r"\$dynamicRef: cannot be enforced"):
        await asking(strict=True)


async def test_long_reasoning_may_come_before_the_call(scripted):
    family = FAMILIES["qwen3"]
    script = f"<think>\n{'a' * 99}\n</think>\n\n{family.write([CALL])}"
    client = await scripted(family, script, **PROMPTED)
    assert (await replies(client, BOTH))[1] == [CALL]
    [cut] = (await client.chat.completions.create(**BOTH, max_tokens=9)).choices
    assert (cut.finish_reason, cut.message.reasoning_content[:3]) == ("length", "aaa")


async def test_strict_holds_where_arguments_are_tags(scripted):
    family = FAMILIES["qwen3-coder"]
    client = await scripted(family, family.write([CALL]), tools=TOOLS)
    assert (await replies(client, STRICT))[1] == [CALL]


async def test_a_template_that_takes_one_system_message_gets_all_their_words(scripted):
    parts = [{"type": "text", "text": "Be kind."}]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "developer", "content": parts}]
    client = await scripted(Family("Qwen3.5-4B", user=FAMILIES["qwen3"].user), "")
    prompt = await formatted(client, [*messages, *HELLO])
    assert prompt.startswith(
        "<|im_start|>system\nBe brief.\n\nBe kind.<|im_end|>\n<|im_start|>user"
    )


@pytest.mark.parametrize(
    "sent",
    [
        {"reasoning_content": "Let me look."},
        {"reasoning": "Let me look."},
        {"reasoning_details": [{"type": "reasoning.text", "text": "Let me look."}]},
        {"content": [{"type": "thinking", "thinking": "Let me look.", "signature": "x"}]},
        {"content": "<think>Let me look.</think>"},
    ],
    ids=str,
)
async def test_reasoning_reaches_the_template_however_it_is_sent_back(scripted, sent):
    call = {"role": "assistant", "function_call": {"name": "get_weather", "arguments": "{}"}}
    result = {"role": "function", "name": "get_weather", "content": "Sleet"}
    prompt = await formatted(await scripted(FAMILIES["qwen3"], ""), [*HELLO, call | sent, result])
    assert "<think>\nLet me look.\n</think>\n\n<tool_call>" in prompt
    assert "<tool_response>\nSleet" in prompt


async def test_a_reasoning_budget(scripted):
    client = await scripted(FAMILIES["qwen3"], "<think>" + "a" * 20)
    request = {"model": "local", "messages": HELLO, "temperature": 0}
    reply = await client.chat.completions.create(
        **request, extra_body={"reasoning_budget_tokens": 5}
    )
    assert reply.choices[0].message.reasoning_content == "a" * 5
    assert reply.choices[0].message.content == "a" * 14


def test_a_full_context_has_the_words_that_they_look_for(server):
    refusal = server.refusal("/v1/responses", input="x7" * 999)
    assert "prompt is too long" in refusal  # LangChain
    assert "maximum context length" in refusal  # pydantic-ai


def test_another_tokenizers_ids_are_not_embedded(server):
    def refusal(to, **body):
        message = to.refusal("/v1/embeddings", encoding_format="base64", **body)
        assert "check_embedding_ctx_length=False" in message
        return message

    assert "text-embedding-ada-002" in refusal(server, input=[[32]], model="text-embedding-ada-002")
    assert "token 8415" in refusal(server, input=[[32, 8415]], model="local")
    server.post("/v1/embeddings", input=["A cat"], model="text-embedding-ada-002")
    with serving(resolve_model(EMBEDDER)) as encoder:
        assert "opening token" in refusal(encoder, input=[[32, 8415]], model="local")
        own = encoder.post("/tokenize", content="A cat", add_special=True)["tokens"]
        assert encoder.post("/v1/embeddings", input=[own])["usage"]["prompt_tokens"] == 4
