"""SmolLM2, whose template knows nothing of tools."""

import json

import jsonschema
import pytest

from llamarunner import load

from .families import WEATHER, calls_of, tool

CLOCK = tool("current_time", {}, description="Gives the time of day")
QUESTION = {"role": "user", "content": "What will the weather be in Oslo for the next 3 days?"}


async def reply(runner, **options):
    defaults = {"messages": [QUESTION], "tools": [CLOCK, WEATHER], "maxGeneratedTokens": 96}
    return await runner.createChatStream(defaults | options).message()


async def test_the_smallest_model_calls_when_it_must(start, smol):
    runner = await start(smol, nCtx=1024)
    [(name, arguments)] = calls_of(await reply(runner, toolChoice=WEATHER))
    assert name == "weather"
    jsonschema.validate(arguments, WEATHER["function"]["parameters"])
    assert calls_of(await reply(runner, toolChoice="required", parallelToolCalls=False))


@pytest.mark.heavy
async def test_a_tool_call_from_end_to_end():
    async with load("HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_K_M") as runner:
        message = await reply(runner)
        assert calls_of(message) == [("weather", {"city": "Oslo", "days": 3})]
        result = json.dumps({"forecast": "heavy snow", "celsius": -17})
        answer = {"role": "tool", "toolCallId": message["toolCalls"][0]["id"], "content": result}
        final = await reply(runner, messages=[QUESTION, message, answer])
        assert "toolCalls" not in final
        assert "snow" in final["content"]
        chat = await reply(runner, messages=[{"role": "user", "content": "Who wrote Hamlet?"}])
        assert "toolCalls" not in chat
