"""Schemas, grammars and tool calls, on every transport."""

import dataclasses
import json
import re
from typing import Literal

import pytest

from llamarunner import OptionError
from tests.support.running import generate, read

ASKED = [{"role": "user", "content": "Hi"}]


@dataclasses.dataclass
class Switch:
    room: Literal["hall", "attic"]
    on: bool


async def test_a_pattern_is_enforced(runner):
    result = await generate(runner, jsonSchema={"type": "string", "pattern": r"^\d{3,5}$"})
    assert re.fullmatch(r'"[0-9]{3,5}"', result.text)
    assert result.last.finishReason == "eos"


async def test_a_class_as_the_schema_of_a_reply(runner):
    reply = await runner.createChatStream({"messages": ASKED, "jsonSchema": Switch}).text()
    assert re.fullmatch(r'\{"room": "(hall|attic)", "on": (true|false)\}', reply)


async def test_what_cannot_be_enforced_is_refused(runner):
    with pytest.raises(OptionError, match=r"jsonSchema\.not\.multipleOf: cannot be ruled out"):
        await generate(runner, jsonSchema={"not": {"multipleOf": 2}})
    with pytest.raises(OptionError, match="grammar: has left recursion"):
        await generate(runner, grammar='root ::= root "x" | "y"')


async def test_a_named_tool_is_called_and_answered(start):
    runner = await start(nCtx=2048)
    tool = {"function": {"name": "switch", "parameters": Switch, "strict": True}}
    options = {"messages": ASKED, "tools": [tool]}
    stream = runner.createChatStream(options | {"toolChoice": tool})
    assert (await read(stream)).last.finishReason == "tool-calls"
    message = await stream.message()
    [call] = message["toolCalls"]
    assert Switch(**json.loads(call["function"]["arguments"])).room in ("hall", "attic")
    answer = {"role": "tool", "toolCallId": call["id"], "content": "Switched"}
    prompt = await runner.formatChat(options | {"messages": [*ASKED, message, answer]})
    assert prompt.index(call["function"]["arguments"]) < prompt.index("Switched")
