"""What becomes of the items of a history, and of the fields that steer how it is read."""

from base64 import b64encode

import pytest
import pytest_asyncio

from tests.chat.families import FAMILIES
from tests.chat.scripted import Stage
from tests.server.process import HELLO
from tests.server.recording import recording
from tests.support import tiny_projectors
from tests.waiting.work import longest_hold

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
PNG = b64encode(tiny_projectors.png(tiny_projectors.noise(1))).decode()
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}


@pytest_asyncio.fixture
async def app(start, versatile):
    async with recording(await start(versatile, nCtx=4096)) as recorder:
        yield recorder


def user(*parts):
    return {"role": "user", "content": list(parts)}


def use(name, key="a"):
    return {"type": "tool_use", "id": key, "name": name, "input": {}}


def in_order(prompt, *texts):
    places = [prompt.index(text) for text in texts]
    return places == sorted(places)


def offered(app):
    return [tool["function"]["name"] for tool in app.options["tools"]]


async def test_results_without_ids_go_to_the_calls_that_they_name(app):
    names, results = ("balance", "debt"), {"debt": "Owes 7", "balance": "Has 9"}
    calls = [{"function": {"name": name, "arguments": {}}} for name in names]

    def chat(key):
        told = [{"role": "tool", key: name, "content": text} for name, text in results.items()]
        return {"messages": [*HELLO, {"role": "assistant", "tool_calls": calls}, *told]}

    items = [{"type": "function_call", "name": name, "arguments": "{}"} for name in names]
    with_ids = [item | {"call_id": item["name"] + "1"} for item in items]
    outputs = [{"type": "function_call_output", "name": n, "output": t} for n, t in results.items()]
    for path, body in (
        *((path, chat(key)) for path in ("/api/chat", CHAT) for key in ("tool_name", "name")),
        *((RESPONSES, {"input": [*HELLO, *each, *outputs]}) for each in (items, with_ids)),
    ):
        assert in_order(await app.shown(path, **body), *names, "Has 9", "Owes 7"), (path, body)


async def test_a_picture_for_a_text_model_becomes_a_note(app, caplog):
    result = {"type": "tool_result", "tool_use_id": "a", "content": [IMAGE]}
    url = f"data:image/png;base64,{PNG}"
    screenshot = {"type": "computer_screenshot", "image_url": url}
    for path, body in (
        (
            MESSAGES,
            {"messages": [*HELLO, {"role": "assistant", "content": [use("f")]}, user(result)]},
        ),
        (CHAT, {"messages": [user({"type": "image_url", "image_url": {"url": url}})]}),
        ("/api/chat", {"messages": [HELLO[0] | {"images": [PNG]}]}),
        (RESPONSES, {"input": [{"type": "computer_call_output", "output": screenshot}]}),
    ):
        assert (await app.answer(path, **body))["replaced_parts"] == 1
        assert "[An image is left out here: this model takes no image input. If asked" in app.prompt
    assert caplog.text.count("got a note") == 1
    assert "replaced_parts" not in await app.answer(CHAT, messages=HELLO)


async def test_a_model_with_eyes_gets_the_newest_pictures_that_it_can(start, sliding, tmp_path):
    runner = await start(sliding, nCtx=8192)
    await runner.loadProjector(tiny_projectors.write_non_causal(tmp_path / "eyes.gguf"))
    drawing = {"type": "input_file", "file_data": "data:image/svg+xml;base64,AAAA"}
    as_file = {"type": "input_file", "file_data": f"data:image/png;base64,{PNG}"}
    async with recording(runner) as app:
        await app.answer(RESPONSES, input=[user(drawing, *[as_file] * 129)], max_duration_ms=0)
        assert app.prompt.count("[image]") == 128
        assert in_order(app.prompt, "cannot be decoded", "too many", "[image]")
        prefill = {"role": "assistant", "content": [IMAGE]}
        assert (await app.answer(MESSAGES, messages=[*HELLO, prefill]))["replaced_parts"] == 1


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ("Grüße".encode(), "a.x\nGrüße"),
        ("Grüße".encode("utf-16"), "a.x\nGrüße"),
        (b"GGUF\3\0\0\0", "it is not plain text"),
        (b"%PDF-1.4 plain", "[A file (a.x) is left out here: it is not plain text."),
        (b"\xff\xfe\x01", "it is not plain text"),
    ],
)
async def test_a_file_is_read_if_it_is_text(app, data, shown):
    for prefix in ("", "data:application/octet-stream;base64,"):
        file = {"filename": "a.x", "file_data": prefix + b64encode(data).decode()}
        assert shown in await app.shown(CHAT, messages=[user({"type": "file", "file": file})])


async def test_other_servers_parts_and_kinds_yet_to_come(app):
    sound = {"type": "audio_url", "audio_url": {"url": "data:audio/wav;base64,AAAA"}}
    novel = {"type": "hologram", "id": "h_1", "caption": "A pelican", "sizes": [{"width": 3}]}
    prompt = await app.shown(CHAT, messages=[user(sound, novel)])
    assert "cannot read it.]\n[hologram]\ncaption: A pelican\nwidth: 3<|im_end|>" in prompt
    assert "A pelican" in await app.shown(RESPONSES, input=[novel])
    assert "Be brief" in await app.shown(MESSAGES, system=[{"text": "Be brief"}], messages=HELLO)


async def test_a_hosted_tools_work_is_a_call_and_its_result(app):
    search = {"type": "web_search_call", "id": "a", "action": {"type": "search", "query": "Ely"}}
    search["results"] = [{"type": "text_result", "snippet": "A city"}]
    found = {"type": "web_search_result", "title": "A city", "encrypted_content": "SECRET"}
    blocks = [
        use("web_search") | {"type": "server_tool_use", "input": {"query": "Ely"}},
        {"type": "web_search_tool_result", "tool_use_id": "a", "content": [found]},
        {"type": "text", "text": "So."},
    ]
    said = {"role": "assistant", "content": "So."}
    for path, body in (
        (RESPONSES, {"input": [*HELLO, search, said, *HELLO]}),
        (MESSAGES, {"messages": [*HELLO, said | {"content": blocks}, *HELLO]}),
    ):
        prompt = await app.shown(path, **body)
        call = '<tool_call>{"name": "web_search"'
        assert in_order(prompt, call, "Ely", "<|im_start|>tool", "A city", "assistant\nSo.")
        assert "SECRET" not in prompt


async def test_a_custom_tools_call_is_read_by_the_runner_as_by_the_server(app, twin):
    call = {"id": "a", "type": "custom", "custom": {"name": "run", "input": "ls"}}
    messages = [*HELLO, {"role": "assistant", "tool_calls": [call]}]
    messages.append({"role": "tool", "tool_call_id": "a", "content": "a.txt"})
    prompt = await app.shown(CHAT, messages=messages)
    assert '{"name": "run", "arguments": {"input": "ls"}}' in prompt
    assert await (await twin()).formatChat({"messages": messages}) == prompt


async def test_a_forgotten_item_does_not_end_the_conversation(app):
    forgotten = [{"type": "item_reference", "id": key} for key in ("rs_1", "msg_1")]
    orphan = {"type": "function_call_output", "call_id": "gone", "output": "Sleet"}
    reply = await app.answer(RESPONSES, input=[*HELLO, *forgotten, orphan, *HELLO])
    assert (reply["replaced_parts"], in_order(app.prompt, "no longer", "Sleet")) == (1, True)


async def test_items_of_a_response_change_its_tools_and_settings(app):
    a, b, c, d = ({"type": "function", "name": name} for name in "abcd")
    update = {"type": "configuration_update", "tools": {"add": [{"definition": c}], "remove": [a]}}
    update |= {"reasoning": {"effort": "high"}, "text": {"format": {"type": "json_object"}}}
    items = [{"type": "additional_tools", "role": "developer", "tools": [b]}, update]
    items += [{"type": "tool_search_output", "call_id": "s", "tools": [d]}, *HELLO]
    await app.answer(RESPONSES, input=items, tools=[a], reasoning={"effort": "low"})
    assert (offered(app), app.options["templateArgs"]) == (
        list("bcd"),
        {"reasoning_effort": "high"},
    )
    assert app.options["jsonSchema"] == {"type": "object"}
    only_a = {"type": "configuration_update", "tools": {"replace": [{"reference": a}]}}
    await app.answer(RESPONSES, input=[*items, only_a], tools=[a])
    assert offered(app) == ["a"]


async def test_anthropics_system_messages_change_tools_and_expire(app):
    a, b = ({"name": name, "input_schema": {}, "input_examples": [{"x": 7}]} for name in "ab")
    changes = [
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "a"}},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": b}},
    ]
    passing = {"role": "system", "content": "Hurry", "clear_at": "next_user_message"}
    messages = [*HELLO, {"role": "system", "content": changes}, passing]
    assert "Hurry" in await app.shown(MESSAGES, messages=messages, tools=[a])
    assert (offered(app), "Examples: " in app.prompt) == (["b"], True)
    assert "Hurry" not in await app.shown(MESSAGES, messages=[*messages, *HELLO])


async def test_thinking_between_tools_and_clearing_it(start, tmp_path):
    thought = {"type": "thinking", "thinking": "Hmm", "signature": ""}
    turn = [*HELLO, {"role": "assistant", "content": [thought, use("f")]}]
    turn.append(user({"type": "tool_result", "tool_use_id": "a", "content": "1"}))
    async with recording(await Stage(start, tmp_path).runner(FAMILIES["qwen3"])) as app:
        for messages, thinks in ((HELLO, False), (turn, True)):
            await app.answer(MESSAGES, messages=messages, thinking={"type": "between_tools"})
            assert app.options["templateArgs"]["enable_thinking"] is thinks
        for keep, count in (("all", 3), ({"type": "thinking_turns", "value": 2}, 2), (None, 1)):
            edits = [{"type": "clear_thinking_20251015", "keep": keep}]
            await app.answer(MESSAGES, messages=turn * 3, context_management={"edits": edits})
            assert sum("reasoning" in each for each in app.options["messages"]) == count


async def test_speakers_verbosity_and_a_formats_description_are_passed_on(app):
    assert "user\nAnn: hello" in await app.shown(CHAT, messages=[HELLO[0] | {"name": "Ann"}])
    assert "user\ncritic: No" in await app.shown(
        "/api/chat", messages=[{"role": "critic", "content": "No"}]
    )
    prompt = await app.shown(
        RESPONSES, input="a", instructions="Be kind.", text={"verbosity": "low"}
    )
    assert "system\nBe kind.\nAnswer in as few words as you can.<" in prompt
    form = {"name": "a", "description": "In Kelvin", "schema": {"type": "number"}}
    for path, body in (
        (
            CHAT,
            {"messages": HELLO, "response_format": {"type": "json_schema", "json_schema": form}},
        ),
        (RESPONSES, {"input": HELLO, "text": {"format": {"type": "json_schema", **form}}}),
    ):
        await app.answer(path, **body)
        assert app.options["jsonSchema"]["description"] == "In Kelvin"


@pytest.mark.parametrize(
    "part",
    [
        lambda: {"type": "input_file", "file_data": "QUJD" * 1_500_000},
        lambda: {"type": "novel", "k" * 100_000: list(range(100_000))},
    ],
    ids=["file", "values"],
)
async def test_a_large_part_barely_holds_the_event_loop(app, part):
    body = {"input": [user(part())]}
    async with longest_hold() as held:
        response = await app.send(RESPONSES, **body)
    assert (response.status_code, "too long" in response.text, held[0] < 0.1) == (400, True, True)
