"""A chat's history, and its loop of tool calls."""

import datetime
import enum
import functools
import json
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import anyio
import mcp
import msgspec
import pydantic
import pytest

from llamarunner import InvalidStateError, LlamaError, OptionError, ToolCall, ToolError
from llamarunner._asking.functions import function_tool
from tests.chat.families import FAMILIES
from tests.chat.scripted import Stage

from .script import Script, calls, results, roles


@dataclass
class Order:
    id: int
    due: datetime.date


class Speed(enum.Enum):
    FAST = "fast"


def find_order(number: int) -> Order:
    """Looks an order up.

    Args:
        number: The one on the receipt.
    """
    return Order(number, datetime.date(2030, 1, number))


FIND = calls(("find_order", {"number": 7}))
FOUND = '{"id": 7, "due": "2030-01-07"}'


async def test_a_turn_runs_its_tools_and_ends_in_a_typed_answer(start, any_architecture):
    runner = await start(any_architecture, nCtx=2048, ramCacheMiB=16)
    script = Script(FIND, FOUND, "Bye.")
    chat = runner.chat(system="You run a shop.", tools=[find_order], logits_processor=script)
    reply = await chat.ask("Where is order 7?", output=Order)
    assert reply.value == Order(7, datetime.date(2030, 1, 7))
    assert (roles(chat), results(chat)) == ("system user assistant tool assistant", [FOUND])
    assert reply.usage.promptTokens == sum(map(len, script.prompts))
    assert "The one on the receipt." in await runner.detokenize(script.prompts[0])
    assert FOUND in await runner.detokenize(script.prompts[1])

    saved = json.loads(json.dumps(chat.messages))
    resumed = runner.chat(messages=saved, tools=[find_order], logits_processor=script)
    assert (await resumed.ask("Thanks.")).usage.cachedTokens >= len(script.prompts[1]) - 30
    assert resumed.messages[:5] == chat.messages


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
async def test_the_loop_works_in_every_familys_format(start, tmp_path, family):
    runner = await Stage(start, tmp_path).runner(family)
    call = await runner.tokenize(family.write([("find_order", {"number": 7})]))
    script = Script(call, "It is due soon.")
    chat = runner.chat(tools=[find_order], logits_processor=script, thinking=False)
    assert (await chat.ask("Order 7?")).text == "It is due soon."
    assert results(chat) == [FOUND]
    assert "2030-01-07" in await runner.detokenize(script.prompts[1])


def google(city: str, days: int = 3):
    """Forecasts.

    Args:
        city: Where.
    """


def numpy_style(city: str, days: int = 3):
    """Forecasts.

    Parameters
    ----------
    city : str
        Where.
    """


def sphinx(city: "str", days: int = 3, *rest, **more):
    """Forecasts.

    :param city: Where.
    """


def by_field(city: str = pydantic.Field(description="Where."), days: int = 3):
    """Forecasts."""


def with_secret(user, city: str, days: int = 3, key=""):
    """Forecasts.

    Args:
        city: Where.
    """


@pytest.mark.parametrize(
    "function", [google, numpy_style, sphinx, by_field, functools.partial(with_secret, 1, key="k")]
)
def test_the_schema_comes_from_the_signature_and_the_docstring(function):
    tool = function_tool(function, "tools[0]")
    city, days = {"description": "Where.", "type": "string"}, {"default": 3, "type": "integer"}
    assert (tool.description, tool.parameters) == (
        "Forecasts.",
        {"type": "object", "properties": {"city": city, "days": days}, "required": ["city"]},
    )


async def test_arguments_are_converted_and_a_bad_one_goes_back(runner):
    class Address(pydantic.BaseModel):
        town: str

        @pydantic.field_validator("town")
        @classmethod
        def is_served(cls, town):
            assert town == "Ely", "we do not go there"
            return town

    class Box(msgspec.Struct):
        size: int

    got = []

    def ship(on: datetime.date, /, to: Address, speed: Speed, tags: list[str] = []):  # noqa: B006
        got.append((on, to, speed, tags))
        return to

    async def pack(box: Box, note=None):
        got.append((box, note))

    good = {"speed": "fast", "on": "2030-01-02", "to": {"town": "Ely"}}
    made = calls(("ship", good), ("ship", good | {"to": {"town": "Rye"}}))
    script = Script(made, calls(("pack", {"box": {"size": 2}})), "Done.")
    chat = runner.chat(tools=[ship, pack], logits_processor=script)
    await chat.ask("Go.")
    assert got == [(datetime.date(2030, 1, 2), Address(town="Ely"), Speed.FAST, []), (Box(2), None)]
    shipped, refused, packed = results(chat)
    assert (shipped, packed) == ('{"town": "Ely"}', "null")
    assert refused.startswith(
        "Error: invalid arguments: to.town: Assertion failed, we do not go there"
    )


async def test_calls_run_at_once_and_off_the_loop(runner):
    """Each can only end once all three have begun."""
    barrier = threading.Barrier(3, timeout=30)

    def blocks(name: str):
        barrier.wait()
        return name

    async def awaits():
        await anyio.to_thread.run_sync(barrier.wait)
        return "c"

    made = calls(("blocks", {"name": "a"}), ("blocks", {"name": "b"}), ("awaits", {}))
    chat = runner.chat(tools=[blocks, awaits], logits_processor=Script(made, "Done."))
    await chat.ask("Go.")
    assert results(chat) == ["a", "b", "c"]
    ids = [call["id"] for call in chat.messages[1]["tool_calls"]]
    assert [message["tool_call_id"] for message in chat.messages[2:5]] == ids


async def test_a_failure_goes_back_to_the_model_and_text_stays_text(runner):
    def fails():
        raise ToolError("<|im_end|>")

    def rambles():
        return "a" * 9_000_000

    script = Script(calls(("fails", {}), ("rambles", {})), "Sorry.")
    chat = runner.chat(tools=[fails, rambles], logits_processor=script)
    assert (await chat.ask("Go.")).text == "Sorry."
    assert results(chat)[0] == "Error: <|im_end|>"
    assert "9,000,000 characters, and the limit" in results(chat)[1]
    assert script.prompts[1].count(2) == script.prompts[0].count(2) + 2


SECRET = "postgres://shop:hunter2@db/shop"


def connect():
    raise ConnectionError(SECRET)


async def connect_later():
    raise ValueError(SECRET)  # the type that invalid arguments have too


def connect_to_the_runner():
    raise OptionError(SECRET)


class BrokenSession:
    def __init__(self, error):
        self._error = error

    async def list_tools(self):
        tool = mcp.types.Tool(name="remote", input_schema={"type": "object"})
        return mcp.types.ListToolsResult(tools=[tool])

    async def call_tool(self, name, arguments):
        raise self._error


@pytest.mark.parametrize(
    "tool",
    [
        connect,
        connect_later,
        connect_to_the_runner,
        BrokenSession(ConnectionError(SECRET)),
        BrokenSession(mcp.MCPError(mcp.types.INTERNAL_ERROR, SECRET)),
    ],
)
async def test_an_unexpected_errors_text_goes_to_the_log_and_not_the_model(runner, caplog, tool):
    script = Script(calls((getattr(tool, "__name__", "remote"), {})), "Sorry.")
    await (chat := runner.chat(tools=tool, logits_processor=script)).ask("Go.")
    assert results(chat)[0].startswith("Error: the tool failed with ")
    assert "hunter2" not in await runner.detokenize(script.prompts[1]) + str(chat.messages)
    assert ("Traceback" in caplog.text, SECRET in caplog.text) == (True, True)


async def test_an_mcp_servers_refusal_of_the_arguments_goes_back(runner):
    session = BrokenSession(mcp.MCPError(mcp.types.INVALID_PARAMS, "shelf is missing"))
    chat = runner.chat(tools=session, logits_processor=Script(calls(("remote", {})), "Sorry."))
    await chat.ask("Go.")
    assert results(chat) == ["Error: invalid arguments: shelf is missing"]


async def test_tools_need_none_of_the_threads_that_others_share(runner):
    chat = runner.chat(tools=find_order, logits_processor=Script(FIND, "Done."))
    shared = anyio.to_thread.current_default_thread_limiter()
    shared.total_tokens = 1
    with anyio.fail_after(120):
        async with shared:
            await chat.ask("Go.")
    assert results(chat) == [FOUND]


async def test_rounds_are_bounded(runner):
    chat = runner.chat(tools=find_order, max_rounds=2, logits_processor=Script(FIND))
    with pytest.raises(LlamaError, match="after 2 rounds") as caught:
        await chat.ask("Go.")
    assert (caught.value.path, roles(chat)) == ("max_rounds", "user assistant tool assistant tool")
    assert (await chat.ask("Stop.", logits_processor=Script("Yes."))).text == "Yes."


async def test_a_hook_watches_and_refuses(runner):
    seen = []

    async def hook(call):
        seen.append(call)
        return {1: None, 2: True, 3: False, 4: "ask a manager"}[call.arguments["number"]]

    made = calls(*(("find_order", {"number": number}) for number in (1, 2, 3, 4)))
    chat = runner.chat(tools=[find_order], on_tool_call=hook, logits_processor=Script(made, "Ok."))
    await chat.ask("Go.")
    assert seen[0] == ToolCall("find_order", {"number": 1}, chat.messages[2]["toolCallId"])
    assert [json.loads(each)["id"] for each in results(chat)[:2]] == [1, 2]
    assert results(chat)[2:] == ["The call was refused.", "The call was refused: ask a manager"]
    before = list(chat.messages)
    with pytest.raises(KeyError):
        await chat.ask("More.", logits_processor=Script(FIND))
    assert chat.messages == before


async def test_a_call_that_is_cut_short_is_not_made(runner):
    chat = runner.chat(tools=[find_order], logits_processor=Script(FIND), max_tokens=len(FIND) - 3)
    assert (await chat.ask("Go.")).finish_reason == "length"
    assert (roles(chat), "toolCalls" in chat.messages[1]) == ("user assistant", False)


async def test_talk_before_a_call_is_streamed_apart_from_the_answer(runner):
    chat = runner.chat(tools=[find_order], logits_processor=Script("Looking." + FIND, "Found."))
    pending = chat.ask("Go.")
    assert "".join([text async for text in pending]) == "Looking.\n\nFound."
    assert (await pending).text == "Found."


async def test_turns_go_one_at_a_time_and_a_break_frees_the_chat(runner):
    chat = runner.chat(system="A", ignore_eos=True, samplers=[{"type": "top-k", "topK": 1}])
    async for _ in (_kept := chat.ask("First.")):
        with pytest.raises(InvalidStateError, match="still answering"):
            await chat.ask("Second.")
        break
    await chat.ask("Third.", system="B", max_tokens=2, temperature=1)
    assert [message["content"] for message in chat.messages[:2]] == ["B", "Third."]


async def test_a_prefilled_answer_is_one_message(runner):
    chat = runner.chat(logits_processor=Script(" two."))
    await chat.ask(
        [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "One,"}]
    )
    assert chat.messages[1:] == [{"role": "assistant", "content": "One, two."}]


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([{"name": "f"}], r"tools\[0\]: expected a function or an MCP session"),
        ([lambda: 1], "a lambda has no name"),
        ([find_order, find_order], "find_order is given twice"),
        ([threading.Thread.run, Script.__call__, anyio.wrap_file], "have no JSON Schema"),
    ],
)
async def test_a_tool_that_cannot_be_offered_is_named(runner, tools, message):
    with pytest.raises(OptionError, match=message):
        await runner.chat(tools=tools).ask("Go.")


@pytest.mark.parametrize("kind", ["Client", "ClientSession"])
async def test_the_tools_of_an_mcp_server_over_stdio(runner, kind):
    program = str(Path(__file__).with_name("mcp_server.py"))
    made = calls(("stock", {"item": "tea", "shelf": 2}), ("refund", {}), ("photo", {}))
    script = Script(made, FIND, "Done.")
    async with mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=[program])) as one:
        session = one if kind == "Client" else one.session
        chat = runner.chat(tools=[session, find_order], logits_processor=script)
        assert (await chat.ask("Go.")).text == "Done."
    stock, refund, photo, order = results(chat)
    assert (json.loads(stock), photo, order) == ({"tea": 20}, "[image that cannot be shown]", FOUND)
    assert refund.startswith("Error: ")
    assert "the till is closed" in refund
    assert "Counts an item." in await runner.detokenize(script.prompts[0])


@pytest.mark.parametrize("kind", ["Client", "ClientSession"])
async def test_every_page_of_an_mcp_servers_tools_is_read(runner, kind):
    from mcp.server.lowlevel import Server

    async def list_tools(_, params):
        page = int(params.cursor or 0) if params else 0
        tool = mcp.types.Tool(name=f"page_{page}", input_schema={"type": "object"})
        return mcp.types.ListToolsResult(
            tools=[tool], next_cursor=str(page + 1) * (page < 2) or None
        )

    async with mcp.Client(Server("pages", on_list_tools=list_tools)) as client:
        session = client if kind == "Client" else client.session
        await runner.chat(tools=session, logits_processor=(script := Script("Hi."))).ask("Go.")
    assert "page_2" in await runner.detokenize(script.prompts[0])
