"""/v1/messages, with Anthropic's own client."""

import base64

import anthropic
import httpx2
import pydantic
import pytest

from llamarunner.server import create_app
from tests.chat.families import FAMILIES, TOOLS
from tests.chat.scripted import Stage
from tests.server.process import HELLO, assert_no_server_error, serving
from tests.support import tiny_projectors

GREEDY = {"model": "any", "max_tokens": 12, "extra_body": {"temperature": 0}}
WEATHER = {"name": "weather", "input_schema": TOOLS[0]["function"]["parameters"]}


@pytest.fixture
def claude(server):
    with anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0) as client:
        yield client


def final(client, **request):
    with client.messages.stream(**request) as stream:
        return stream.get_final_message()


def test_it_says_what_the_chat_route_says_whole_and_streamed(claude, client):
    system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    chat = [{"role": "system", "content": "Be brief."}, *HELLO]
    expected = client.chat.completions.create(
        model="m", messages=chat, max_tokens=12, temperature=0
    )
    asked = GREEDY | {"messages": HELLO, "system": system}
    for message in (claude.messages.create(**asked), final(claude, **asked)):
        [block], usage = message.content, message.usage
        assert (block.text, message.model) == (expected.choices[0].message.content, "tiny")
        assert (message.stop_reason, usage.output_tokens) == ("max_tokens", 12)
        assert usage.input_tokens + usage.cache_read_input_tokens == expected.usage.prompt_tokens
    counted = claude.messages.count_tokens(model="any", messages=HELLO, system=system)
    assert counted.input_tokens == expected.usage.prompt_tokens
    stopped = final(claude, **asked, stop_sequences=[block.text[5:8]])
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", block.text[5:8])


def test_a_header_that_changes_with_each_request_does_not_spoil_the_cache(claude):
    for number in (1, 2):
        header = f"x-anthropic-billing-header: cc_version=2.1; cc_entrypoint=cli; cch=a{number}b;"
        system = [{"type": "text", "text": text} for text in (header, "Keep to the rules. " * 9)]
        usage = claude.messages.create(**GREEDY, messages=HELLO, system=system).usage
    assert usage.input_tokens <= 1


def test_a_schema_and_a_forced_tool(claude):
    class Verdict(pydantic.BaseModel):
        ok: bool

    asked = GREEDY | {"messages": HELLO, "max_tokens": 200}
    assert isinstance(claude.messages.parse(**asked, output_format=Verdict).parsed_output, Verdict)
    tools = [{"name": "judge", "input_schema": Verdict.model_json_schema()}]
    hosted = {"type": "web_search_20250305", "name": "web_search"}
    for choice in (
        {"type": "tool", "name": "judge"},
        {"type": "any", "disable_parallel_tool_use": True},
    ):
        [call] = claude.messages.create(**asked, tools=[*tools, hosted], tool_choice=choice).content
        assert (call.name, list(call.input)) == ("judge", ["ok"])


@pytest.mark.parametrize("name", ["qwen3", "qwen3-coder", "gemma4"])
async def test_thinking_and_a_tool_round_trip(start, tmp_path, name):
    family, thinks = FAMILIES[name], name == "qwen3"
    calls = [("weather", {"city": "Zürich", "days": 3}), ("weather", {"city": "Ely", "days": 1})]
    script = "<think>\nHmm.\n</think>\n\n" * thinks + family.write(calls)
    function = {"name": "weather", "parameters": WEATHER["input_schema"]}
    options = {"messages": HELLO, "tools": [{"function": function}]}
    options["templateArgs"] = {"enable_thinking": thinks}
    runner = await Stage(start, tmp_path).prepare(family, script, options)
    prompts, create = [], runner.createChatStream
    runner.createChatStream = lambda options: prompts.append(options) or create(options)
    http = httpx2.AsyncClient(transport=httpx2.ASGITransport(create_app(runner)))
    asked = GREEDY | {"tools": [WEATHER], "max_tokens": 400}
    asked |= {"thinking": {"type": "enabled", "budget_tokens": 300}} if thinks else {}
    async with anthropic.AsyncAnthropic(
        base_url="http://app", api_key="-", http_client=http
    ) as claude:
        async with claude.messages.stream(**asked, messages=HELLO) as stream:
            streamed = await stream.get_final_message()
        for message in (await claude.messages.create(**asked, messages=HELLO), streamed):
            assert [each.type for each in message.content] == ["thinking"] * thinks + [
                "tool_use"
            ] * 2
            assert [(each.name, each.input) for each in message.content[-2:]] == calls
            assert message.stop_reason == "tool_use"
        assert not thinks or message.content[0].thinking.strip() == "Hmm."
        first, second = (each.id for each in message.content[-2:])
        results = [
            {"type": "tool_result", "tool_use_id": second, "content": "Closed", "is_error": True},
            {
                "type": "tool_result",
                "tool_use_id": first,
                "content": [{"type": "text", "text": "Sleet"}],
            },
            {"type": "text", "text": "So?"},
        ]
        said = {"role": "assistant", "content": message.content}
        await claude.messages.create(
            **asked, messages=[*HELLO, said, {"role": "user", "content": results}]
        )
    shown = await runner.formatChat({key: prompts[-1][key] for key in ("messages", "tools")})
    places = [shown.index(text) for text in ("Zürich", "Ely", "Sleet", "Error: Closed", "So?")]
    assert places == sorted(places)


def test_an_image_in_a_message_and_in_a_result(sliding, tmp_path):
    eyes = tiny_projectors.write_non_causal(tmp_path / "eyes.gguf")
    data = base64.b64encode(tiny_projectors.png(tiny_projectors.noise(1))).decode()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    call = {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}],
    }
    with serving(sliding, "--mmproj", eyes) as server:

        def size(*messages):
            return server.post("/v1/messages/count_tokens", messages=messages)["input_tokens"]

        def saying(*blocks):
            return {"role": "user", "content": [*blocks, {"type": "text", "text": "What?"}]}

        def result(*blocks):
            return saying({"type": "tool_result", "tool_use_id": "a", "content": blocks})

        gain = size(saying(image)) - size(saying())
        assert 0 < gain == size(*HELLO, call, result(image)) - size(*HELLO, call, result())
        reply = server.post("/v1/messages", messages=[saying(image)], max_tokens=2)
        assert reply["usage"]["input_tokens"] == size(saying(image))


def test_errors_have_anthropics_form_and_the_same_guards(tiny):
    with serving(tiny, "--api-key", "secret", "-c", 256, "--max-body-mib", 1) as server:

        def failure(key="secret", **more):
            with anthropic.Anthropic(base_url=server.url, api_key=key, max_retries=0) as claude:
                with pytest.raises(anthropic.APIStatusError) as caught:
                    claude.messages.create(**GREEDY | {"messages": HELLO} | more)
                assert caught.value.body["type"] == "error"
                return caught.value.status_code, caught.value.body["error"]["type"]

        assert failure("wrong") == (401, "authentication_error")
        assert failure(extra_headers={"Origin": "http://a.test"}) == (403, "permission_error")
        assert failure(system="x" * 2**20) == (413, "request_too_large")
        assert failure(system="x" * 300, stream=True) == (400, "invalid_request_error")
        body = {"messages": HELLO, "system": "x" * 300}
        assert server.http.post("/v1/messages/count_tokens", json=body).status_code == 401
        counted = server.http.post(
            "/v1/messages/count_tokens", json=body, headers={"x-api-key": "secret"}
        )
        assert counted.json()["input_tokens"] > 300


def _said(**block):
    return {"messages": [{"role": "user", "content": [block]}]}


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"messages": []}, "messages"),
        (_said(type="image", source={"url": "a"}), "messages[0].content[0].source.type"),
        (_said(type="document", source={"type": "base64"}), "messages[0].content[0].source.data"),
        (_said(content="a"), "messages[0].content[0].type"),
        ({"system": [{"words": "a"}]}, "system[0].type"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "tools[0].type"),
        (
            {"context_management": {"edits": [{"type": "compact_20260112"}]}},
            "context_management.edits[0].type",
        ),
        ({"tools": [{"type": "bash_20250124", "name": "bash"}]}, "tools[0].type"),
        ({"mcp_servers": [{}]}, "mcp_servers"),
        ({"output_config": {"format": {"type": "json_schema"}}}, "output_config.format.schema"),
    ],
)
def test_what_cannot_be_done_is_refused(server, fields, place):
    response = server.http.post("/v1/messages", json={"messages": HELLO} | fields)
    assert (response.status_code, response.json()["error"]["path"]) == (400, place)


def test_no_value_anywhere_is_a_server_error(server):
    text = {"type": "text", "text": "a"}
    call = {"type": "tool_use", "id": "a", "name": "f", "input": {}}
    document = {"type": "document", "source": {"type": "text", "data": "a"}, "title": "a"}
    valid = {
        "system": [dict(text)],
        "messages": [
            {"role": "user", "content": [document]},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "a"}, call]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "a", "content": [text]}],
            },
        ],
        "tools": [{"name": "f", "input_schema": {}}],
        "tool_choice": {"type": "tool", "name": "f"},
        "thinking": {"type": "enabled", "budget_tokens": 1},
        "stop_sequences": ["a"],
        "output_config": {"effort": "low"},
    }
    server.post("/v1/messages", **valid, max_tokens=1)
    assert "field 'thinking." not in server.log
    assert_no_server_error(server, "/v1/messages", valid, max_tokens=1)
