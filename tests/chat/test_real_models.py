"""Real models: SmolLM2, whose template knows nothing of tools, and Granite."""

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


async def test_an_address_is_copied_as_it_is(start, smol):
    asked = {"role": "user", "content": "Extract the email: john.doe@example.com"}
    schema = {"properties": {"email": {"format": "email", "maxLength": 100}}, "required": ["email"]}
    stream = (await start(smol)).createChatStream({"messages": [asked], "jsonSchema": schema})
    assert json.loads(await stream.text()) == {"email": "john.doe@example.com"}


@pytest.mark.heavy
async def test_granite_calls_in_its_own_format():
    async with load("ibm-granite/granite-3.1-1b-a400m-instruct:Q4_K_M") as runner:
        message = await reply(runner, tools=[WEATHER])
        assert calls_of(message) == [("weather", {"city": "Oslo", "days": 3})]
        prompt = await runner.formatChat({"messages": [QUESTION, message], "tools": [WEATHER]})
        assert "assistant<|end_of_role|><|tool_call|>[" in prompt
