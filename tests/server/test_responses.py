"""/v1/responses, checked against the official client's types."""

import json
from functools import partial

import anyio
import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent

from llamarunner import LlamaError
from llamarunner._backends.stream import ChatStream
from llamarunner.server._http.exchange import Exchange
from llamarunner.server._http.store import ResponseStore
from tests.chat.families import FAMILIES, TOOLS
from tests.server.process import HELLO, assert_no_server_error
from tests.server.recording import recording

EVENT = pydantic.TypeAdapter(ResponseStreamEvent)
GREEDY = {"model": "any", "input": "hello", "temperature": 0}
FLAT_TOOLS = [{"type": "function", "strict": False, **tool["function"]} for tool in TOOLS]
CALLS = [("weather", {"city": "Zürich 🦙", "days": 3}), ("weather_alerts", {"region": "Alps"})]
QWEN3 = FAMILIES["qwen3"]


def events_in(text):
    events = []
    for number, block in enumerate(text.removesuffix("\n\n").split("\n\n")):
        name, data = block.split("\n")
        events.append(EVENT.validate_json(data.removeprefix("data: ")))
        assert (name, events[-1].sequence_number) == (f"event: {events[-1].type}", number)
    return events


async def streamed(client, **request):
    raw = await client.responses.with_raw_response.create(**request, stream=True)
    return events_in((await raw.http_response.aread()).decode())


def test_it_says_what_chat_says(server, client):
    asked = {"temperature": 0, "model": "any"}
    system = {"role": "system", "content": "Be brief."}
    chat = client.chat.completions.create(**asked, messages=[system, *HELLO], max_tokens=12)
    asked |= {"instructions": "Be brief.", "max_output_tokens": 12}
    in_parts = [{"role": "user", "content": [{"type": "input_text", "text": "hello"}]}]
    for given in ("hello", HELLO, in_parts):
        reply = Response.model_validate(server.post("/v1/responses", **asked, input=given))
        assert reply.output_text == chat.choices[0].message.content
        assert (reply.status, reply.incomplete_details.reason) == (
            "incomplete",
            "max_output_tokens",
        )
        assert reply.usage.total_tokens == chat.usage.total_tokens
        assert reply.usage.input_tokens_details.cached_tokens >= chat.usage.prompt_tokens - 1
    *_, last = client.responses.create(**asked, input="hello", stream=True)
    assert (last.type, last.response.output_text) == ("response.incomplete", reply.output_text)


async def test_reasoning_text_and_calls_are_items(scripted):
    script = "<think>\nHm\n</think>\n\nLet me see." + QWEN3.write(CALLS)
    client = await scripted(QWEN3, script, tools=TOOLS)
    request = GREEDY | {"tools": FLAT_TOOLS}
    events = await streamed(client, **request)
    async with client.responses.stream(**request) as stream:
        assembled = await stream.get_final_response()

    for reply in (await client.responses.create(**request), events[-1].response, assembled):
        thought, said, *calls = reply.output
        assert (thought.content[0].text.strip(), said.content[0].text) == ("Hm", "Let me see.")
        assert [(call.name, json.loads(call.arguments)) for call in calls] == CALLS
        assert {reply.status} == {item.status for item in reply.output} == {"completed"}
        assert 0 < reply.usage.output_tokens_details.reasoning_tokens < 5

    assert [event.type for event in events[:2]] == ["response.created", "response.in_progress"]
    for index, item in enumerate(events[-1].response.output):
        added, *inner, done = [one for one in events[2:-1] if one.output_index == index]
        assert (added.item.id, added.item.status, done.item) == (item.id, "in_progress", item)
        assert {event.item_id for event in inner} == {item.id}
        text = item.arguments if item.type == "function_call" else item.content[0].text
        assert "".join(getattr(event, "delta", "") for event in inner) == text
    places = [event.output_index for event in events[2:-1]]
    assert places == sorted(places)


async def test_output_goes_back_as_one_turn(scripted, monkeypatch):
    client = await scripted(QWEN3, "<think>\nHm\n</think>\n\nSo." + QWEN3.write(CALLS), tools=TOOLS)
    first = await client.responses.create(**GREEDY, tools=FLAT_TOOLS)
    results = [
        {"type": "function_call_output", "call_id": call.call_id, "output": output}
        for call, output in zip(
            first.output[2:], ["Sleet", [{"type": "input_text", "text": "None"}]], strict=True
        )
    ]
    prompts = []
    read = ChatStream.__anext__

    async def note(stream):
        prompts.append((chunk := await read(stream)).piece)
        return chunk

    monkeypatch.setattr(ChatStream, "__anext__", note)
    later = GREEDY | {"input": [*HELLO, *first.output, *results], "max_output_tokens": 0}
    await client.responses.create(**later, tools=FLAT_TOOLS)
    *_, turn, answers, _ = "".join(prompts).split("<|im_start|>")
    assert turn == f"assistant\n<think>\nHm\n</think>\n\nSo.\n{QWEN3.write(CALLS)}<|im_end|>\n"
    assert answers.index("Sleet") < answers.index("None")


@pytest.mark.parametrize(
    "choice",
    [
        {"type": "function", "name": "weather_alerts"},
        {"type": "allowed_tools", "mode": "required", "tools": [FLAT_TOOLS[1]]},
    ],
)
async def test_tool_choice(scripted, choice):
    family = FAMILIES["qwen2.5"]
    client = await scripted(family, family.write(CALLS[1:]), tools=TOOLS[1:])
    [call] = (await client.responses.create(**GREEDY, tools=FLAT_TOOLS, tool_choice=choice)).output
    assert (call.name, json.loads(call.arguments)) == CALLS[1]


def test_structured_output(client):
    class Answer(pydantic.BaseModel):
        is_cold: bool

    assert isinstance(client.responses.parse(**GREEDY, text_format=Answer).output_parsed, Answer)
    any_object = {"format": {"type": "json_object"}}
    reply = client.responses.create(**GREEDY, text=any_object, extra_body={"logit_bias": {"}": 99}})
    assert reply.output_text == "{}"


def test_logprobs(client):
    asked = GREEDY | {"max_output_tokens": 5, "include": ["message.output_text.logprobs"]}
    *events, last = client.responses.create(**asked, top_logprobs=2, stream=True)
    deltas = [event for event in events if event.type == "response.output_text.delta"]
    whole = client.responses.create(**asked, top_logprobs=2)
    for entries in (
        whole.output[0].content[0].logprobs,
        last.response.output[0].content[0].logprobs,
        [entry for delta in deltas for entry in delta.logprobs],
    ):
        assert "".join(entry.token for entry in entries) == whole.output_text
        assert [len(entry.top_logprobs) for entry in entries] == [2] * 5


async def test_an_empty_reply_is_an_empty_message(scripted):
    *_, last = await streamed(await scripted(FAMILIES["plain"], ""), **GREEDY)
    assert (last.type, last.response.output[0].content[0].text) == ("response.completed", "")


async def test_a_late_failure_is_an_error_event(scripted, monkeypatch):
    client = await scripted(FAMILIES["plain"], "Hello")
    read = ChatStream.__anext__

    async def fail_at_the_end(stream):
        if (chunk := await read(stream)).finishReason:
            raise LlamaError("out of memory")
        return chunk

    monkeypatch.setattr(ChatStream, "__anext__", fail_at_the_end)
    *_, error, last = await streamed(client, **GREEDY)
    assert (error.type, error.code, error.message) == ("error", "server_error", "out of memory")
    assert (last.type, last.response.error.message) == ("response.failed", "out of memory")


def test_a_stream_whose_prompt_is_too_long_fails_as_codex_expects(server, client):
    asked = GREEDY | {"input": "x7" * 999, "stream": True}
    lines = server.http.post("/v1/responses", json=asked).text.splitlines()
    sent = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    kinds = ["response.created", "response.in_progress", "error", "response.failed"]
    assert [(each["sequence_number"], each["type"]) for each in sent] == list(enumerate(kinds))
    failed = sent[-1]["response"]
    assert (failed["status"], failed["error"]["code"]) == ("failed", "context_length_exceeded")
    with pytest.raises(openai.APIError, match="prompt is too long"):
        list(client.responses.create(**asked))


async def test_pings_are_events_even_while_the_model_loads(start, monkeypatch):
    monkeypatch.setattr("llamarunner.server._http.events.PING_SECONDS", 0.005)
    open_model = Exchange.open_model

    async def slowly(exchange):
        await anyio.sleep(0.05)
        await open_model(exchange)

    monkeypatch.setattr(Exchange, "open_model", slowly)
    async with recording(await start()) as server:
        reply = await server.send("/v1/responses", **GREEDY, max_output_tokens=2, stream=True)
    kinds = [event.type for event in events_in(reply.text)]
    assert kinds[:3] == ["response.created", "response.in_progress", "response.in_progress"]
    assert (kinds.count("response.created"), kinds[-1]) == (1, "response.incomplete")


async def test_an_earlier_answer_at_the_end_gets_a_new_turn(start):
    async with recording(await start()) as server:
        first = await server.answer("/v1/responses", **GREEDY, max_tokens=3)
        said = first["output"][0]["content"][0]["text"]
        again = {"input": [*HELLO, *first["output"]]}
        for fields in (again, {"previous_response_id": first["id"]}):
            prompt = await server.shown("/v1/responses", instructions="In German.", **fields)
            assert "In German." in prompt
            assert prompt.endswith(f"{said}<|im_end|>\n<|im_start|>assistant\n")
        prompt = await server.shown("/v1/responses", **again, continue_final_message=True)
        assert prompt.endswith(said)


async def test_a_custom_tool_takes_one_text(scripted):
    family = FAMILIES["qwen2.5"]
    text = {"properties": {"input": {"type": "string"}}, "required": ["input"]}
    function = {
        "name": "run",
        "parameters": {"type": "object", **text, "additionalProperties": False},
    }
    script = family.write([("run", {"input": 'print("a")\n'})])
    client = await scripted(family, script, tools=[{"function": function}])
    request = GREEDY | {"tools": [{"type": "custom", "name": "run"}]}
    sent = await streamed(client, **request)
    for reply in (sent[-1].response, await client.responses.create(**request)):
        [call] = reply.output
        assert (call.type, call.name, call.input) == ("custom_tool_call", "run", 'print("a")\n')
    assert "".join(getattr(event, "delta", "") for event in sent) == call.input


def _said(**part):
    return {"input": [{"role": "user", "content": [part]}]}


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"background": True}, "background"),
        ({"truncation": "middle"}, "truncation"),
        ({"n": 2}, "n"),
        ({"input": []}, "input"),
        ({"input": [{"type": "item_reference"}]}, "input[0].id"),
        ({"input": [*HELLO, {"type": "compaction_trigger"}]}, "input[1].type"),
        (_said(type="input_text"), "input[0].content[0].text"),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"reasoning": {"mode": "pro"}}, "reasoning.mode"),
        ({"tool_choice": {"type": "web_search"}}, "tool_choice.type"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema"),
    ],
)
def test_what_cannot_be_done_is_refused(server, fields, place):
    assert server.refusal("/v1/responses", **GREEDY | fields).startswith(f"{place}: ")


def test_no_value_anywhere_is_a_server_error(server):
    text = [{"type": "input_text", "text": "a"}]
    allowed = [{"type": "function", "name": "f"}]
    valid = {
        "instructions": "a",
        "input": [
            {"role": "system", "content": text},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "a"}]},
            {"role": "assistant", "content": "a"},
            {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": text},
        ],
        "tools": [{"type": "function", "name": "f", "parameters": {}, "strict": True}],
        "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": allowed},
        "text": {"format": {"type": "json_schema", "schema": {"type": "null"}}},
        "reasoning": {"effort": "low"},
        "include": ["a"],
        "metadata": {},
    }
    assert_no_server_error(server, "/v1/responses", valid, max_output_tokens=1)


def test_a_later_request_may_refer_to_an_earlier_response(client):
    create = partial(client.responses.create, model="m", max_output_tokens=8, temperature=0)
    asked = [{"role": "user", "content": text} for text in ("One", "Two", "Three")]
    first = create(input="One", instructions="Only for this one.")
    *_, event = create(input="Two", previous_response_id=first.id, stream=True)
    second = event.response
    assert (second.store, second.previous_response_id) == (True, first.id)
    whole = create(input=[asked[0], *first.output, asked[1], *second.output, asked[2]])
    references = [{"type": "item_reference", "id": first.output[0].id}, {"id": second.output[0].id}]
    for later in (
        create(input="Three", previous_response_id=second.id),
        create(input=[asked[0], references[0], asked[1], references[1], asked[2]]),
    ):
        assert (later.output_text, later.usage.input_tokens) == (
            whole.output_text,
            whole.usage.input_tokens,
        )
    private = create(input="One", store=False)
    for key in (private.id, first.output[0].id):
        with pytest.raises(openai.BadRequestError, match="not among the recent responses"):
            create(input="Two", previous_response_id=key)


def test_the_store_forgets_what_was_used_least_recently():
    store = ResponseStore(3 * 1512)
    for key in "abcd":
        store.put("", key, {key: b'"%s"' % (b"x" * 998)})
        assert store.get("", "a")
    assert [key for key in "abcd" if store.get("", key)] == ["a", "c", "d"]


def test_codexs_tools_are_accepted_and_a_namespaced_function_works(server, client):
    function = {"type": "function", "name": "js", "parameters": {"additionalProperties": False}}
    tools = [{"type": "web_search"}, {"type": "local_shell"}]
    tools.append({"type": "namespace", "name": "repl", "description": "A", "tools": [function]})
    create = partial(client.responses.create, model="m", tools=tools, parallel_tool_calls=False)
    *_, event = create(input="Go", tool_choice="required", stream=True)
    for response in (event.response, create(input="Go", tool_choice="required")):
        assert [tool.type for tool in response.tools] == ["namespace"]
        [call] = response.output
        assert (call.name, call.namespace, call.arguments) == ("js", "repl", "{}")
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "1"}
    usage = create(input=[result], previous_response_id=response.id, max_output_tokens=1).usage
    assert usage.input_tokens_details.cached_tokens >= response.usage.input_tokens
    assert "not offered tools of the type 'web_search'" in server.log
