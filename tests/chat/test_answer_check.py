"""A finished answer that breaks a keyword which had to be skipped is an error that names it."""

import json
from typing import Annotated

import anyio
import httpx2
import msgspec
import openai
import pytest

from llamarunner import OptionError, sync
from llamarunner._host import helpers
from llamarunner._runner.answer_check import check as _answer_check
from llamarunner.server import create_app
from tests.asking.script import Script
from tests.jsonl.talking import serving
from tests.support.platforms import enforces_limits
from tests.support.running import generate

from .schemas import INTEGER, STRING, array, record, text
from .scripted import Family
from .test_schemas import chain

pytestmark = pytest.mark.filterwarnings("ignore:.*it is skipped, as the schema is not strict")

MESSAGES = [{"role": "user", "content": "Hi"}]
DOUBLED = text(r"^(.)\1$")
# The grammar leaves one answer, and that is wrong.
CODE = record({"code": DOUBLED | {"const": "xy"}})
LOOSE = {"jsonSchema": CODE, "strictSchema": False}
NAMED = "properties.code.pattern: could not be enforced, and answer.code breaks it"


async def answer(runner, schema, written, **more):
    options = {"prompt": "a", "jsonSchema": schema, "strictSchema": False} | more
    return await runner.createGenerationStream(options, logits_processor=Script(written)).text()


@pytest.mark.parametrize(
    ("schema", "right", "wrong", "path"),
    [
        (record({"a": DOUBLED}), {"a": "xx"}, {"a": "xy"}, "properties.a.pattern"),
        ({"anyOf": [{"type": "null"}, DOUBLED]}, "éé", "xy", "anyOf[1].pattern"),
        (array(INTEGER, contains={"const": 1}, maxContains=1), [2, 1], [1, 1], "maxContains"),
        # Only its outline is enforced.
        (INTEGER | {"multipleOf": 1_000_003}, 2_000_006, 7, "multipleOf"),
        # What means nothing to a validator hides no other fault.
        (
            record({"a": DOUBLED, "b": {"type": "int"}, "c": {"$ref": "other.json"}}),
            {"a": "xx", "b": 1, "c": 1},
            {"a": "xy", "b": 1, "c": 1},
            "properties.a.pattern",
        ),
        # So large that it is compiled on a thread.
        (DOUBLED | {"description": "a" * 100_000}, "xx", "xy", "pattern"),
    ],
    ids=["pattern", "union", "keyword", "outline", "malformed", "large"],
)
async def test_the_keyword_is_named(start, schema, right, wrong, path):
    runner = await start()
    assert json.loads(await answer(runner, schema, json.dumps(right, ensure_ascii=False))) == right
    with pytest.raises(OptionError, match="could not be enforced") as caught:
        await answer(runner, schema, json.dumps(wrong))
    assert caught.value.path == f"jsonSchema.{path}"
    assert json.loads(caught.value.details["answer"]) == wrong


async def test_only_a_finished_answer_under_a_partial_grammar_is_checked(start, monkeypatch):
    monkeypatch.setattr(helpers, "_ENTRY", "absent.py")
    runner = await start()
    assert (await generate(runner, budget=3, **LOOSE)).last.finishReason == "length"
    assert await answer(runner, STRING, '"a"') == '"a"'


async def test_reasoning_and_calls_are_no_answer(stage):
    family = Family("Qwen-Qwen3-0.6B", user=("<think>", "</think>"))
    loose = {"jsonSchema": DOUBLED, "strictSchema": False}
    _, message = await stage.play(family, '<think>\nHm.\n</think>\n\n"xx"', **loose)
    assert (message["reasoning"].strip(), message["content"]) == ("Hm.", '"xx"')
    tools = [{"function": {"name": "f", "parameters": CODE}}]
    result, _ = await stage.play(Family(), "", tools=tools, toolChoice="required", **loose)
    assert result.last.finishReason == "tool-calls"


async def test_a_types_own_reader_has_the_last_word(start):
    kind = Annotated[str, msgspec.Meta(pattern=r"^(.)\1$")]
    reply = await (await start()).ask("Hi", output=kind, logits_processor=Script('"xy"'))
    assert (reply.text, reply.error.path) == ('"xy"', "output")


def test_the_blocking_api(tiny):
    with sync.load(tiny) as runner:
        with pytest.raises(OptionError, match=NAMED):
            runner.createChatStream({"messages": MESSAGES} | LOOSE).message()
        assert runner.createGenerationStream({"prompt": "a", "choice": ["b"]}).text() == "b"


@pytest.mark.parametrize("streams", [True, False])
async def test_json_lines(start, tmp_path, streams):
    async with serving(await start(), tmp_path) as client:
        *_, last = await client.ask({"prompt": "a", "stream": streams} | LOOSE)
    assert NAMED in last["error"]["message"]


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_http(start, api, streams):
    transport = httpx2.ASGITransport(create_app(await start()))
    described = {"name": "code", "schema": CODE}
    async with httpx2.AsyncClient(transport=transport) as http:
        client = openai.AsyncOpenAI(base_url="http://localhost/v1", api_key="-", http_client=http)
        if api == "chat":
            wanted = {"type": "json_schema", "json_schema": described}
            create, fields = client.chat.completions.create, {"messages": MESSAGES}
            fields["response_format"] = wanted
        else:
            create, fields = client.responses.create, {"input": "Hi"}
            fields["text"] = {"format": {"type": "json_schema"} | described}
        try:
            reply = await create(model="any", stream=streams, **fields)
            said = str([each async for each in reply][-1]) if streams else ""
        except openai.APIError as error:
            assert streams or error.status_code == 400  # noqa: PT017
            said = error.message
    assert NAMED in said


@pytest.mark.parametrize(
    "schema",
    [
        text(r"^(a*)*\1b$"),
        chain(40, lambda inner: {"allOf": [inner, dict(inner)]}) | {"maxContains": 1},
    ],
    ids=["pattern", "references"],
)
@enforces_limits
async def test_a_schema_that_takes_for_ever_holds_up_nothing(start, monkeypatch, schema):
    monkeypatch.setattr(_answer_check, "_MOST_CPU_SECONDS", 1)
    runner, ticks = await start(), []

    async def tick():
        while True:
            ticks.append(await anyio.sleep(0.001))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(tick)
        with pytest.raises(OptionError, match=r"^jsonSchema.*(backtracking|too much time)"):
            await answer(runner, schema, json.dumps("a" * 60 if "pattern" in schema else 1))
        tasks.cancel_scope.cancel()
    assert len(ticks) > 5
