"""Tool calls in the formats of several model families."""

import json

import jsonschema
import pytest

from tests.support.tiny_models import GUARD

from .families import FAMILIES, TOOLS, calls_of, tool

CALL = ("weather", {"city": "Zürich 🦙", "days": 3})
OTHER = ("weather_alerts", {"region": "Alps"})
ASKED = {"role": "user", "content": "Hi"}
every_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)


@every_family
async def test_a_call_streams_and_its_result_goes_back(stage, family):
    result, message = await stage.play(family, family.write([CALL]), tools=TOOLS)
    assert (calls_of(message), message["content"]) == ([CALL], "")
    assert result.last.finishReason == "tool-calls"
    first, *later = [delta for chunk in result.chunks for delta in chunk.toolCalls]
    assert (first.name, len(first.id)) == ("weather", 9)
    assert len(later) > 5
    assert {(delta.index, delta.id, delta.name) for delta in later} == {(0, None, None)}

    answer = {"role": "tool", "toolCallId": first.id, "name": "weather", "content": "Sleet"}
    runner = await stage.runner(family)
    prompt = await runner.formatChat({"messages": [ASKED, message, answer], "tools": TOOLS})
    for text in ("Gives the forecast", "Name of the town", "weather_alerts", "Zürich 🦙", "Sleet"):
        assert text in prompt
    assert "<|im_end|>" in prompt or not str(family.file).lower().startswith("mistral")
    assert "$compiled" not in result.phase("prompt")[-1].piece
    assert "Sleet" in await runner.formatChat({"messages": [ASKED, message, answer]})


@every_family
async def test_parallel_calls(stage, family):
    script = family.write([CALL, OTHER])
    _, message = await stage.play(family, script, tools=TOOLS)
    assert calls_of(message) == ([CALL, OTHER] if family.is_parallel else [CALL])
    assert len({call["id"] for call in message["toolCalls"]}) == len(message["toolCalls"])
    _, message = await stage.play(family, script, tools=TOOLS, parallelToolCalls=False)
    assert calls_of(message) == [CALL]


@every_family
async def test_auto_may_answer_in_text(stage, family):
    text = 'Use {braces}, <tags> and [lists] like {"a": 1} freely <'
    result, message = await stage.play(family, text, tools=TOOLS)
    assert message == {"role": "assistant", "content": text}
    assert result.last.finishReason == "eos"
    assert sum(bool(chunk.piece) for chunk in result.phase("generation")) > 30


@pytest.mark.parametrize("name", ["llama3", "plain", "granite3", "qwen2.5"])
@pytest.mark.parametrize(
    "text",
    [
        'Like this: {"name": "Pip", "age": 3}',
        '{"name": "Pip", "age": 3} is one.',
        '{"name": "weathervane", "parameters": {}}',
        '{"type": "function", "function": {"name": "f"}}',
    ],
)
async def test_json_is_a_call_only_if_it_names_a_tool(stage, name, text):
    _, message = await stage.play(FAMILIES[name], text, tools=TOOLS)
    assert message == {"role": "assistant", "content": text}


async def test_a_bare_call_may_follow_other_json(stage):
    family, text = FAMILIES["llama3"], 'Not {"name": "Pip"} or {}, but '
    _, message = await stage.play(family, text + family.write([CALL]), tools=TOOLS)
    assert (message["content"], calls_of(message)) == (text, [CALL])


@every_family
async def test_tool_choice(stage, family):
    _, message = await stage.play(family, family.write([CALL]), tools=TOOLS, toolChoice="none")
    assert "toolCalls" not in message
    result, message = await stage.play(
        family, family.write([OTHER]), tools=TOOLS, toolChoice="required"
    )
    assert (calls_of(message), result.last.finishReason) == ([OTHER], "tool-calls")
    named = {"type": "function", "function": {"name": "weather"}}
    _, message = await stage.play(family, family.write([CALL] * 2), tools=TOOLS, toolChoice=named)
    assert calls_of(message) == [CALL]


@pytest.mark.parametrize("name", ["plain", "qwen2.5", "qwen3-coder", "llama3", "gemma2", "nemo"])
async def test_a_required_call_is_made_by_a_model_that_would_rather_talk(stage, name):
    family = FAMILIES[name]
    tools = [{"function": {"name": "now"}}]
    _, message = await stage.play(family, "No, thanks.", tools=tools, toolChoice="required")
    assert (calls_of(message)[0], message["content"]) == (("now", {}), "")


@pytest.mark.parametrize("name", FAMILIES)
async def test_arguments_keep_to_their_schema(stage, name):
    properties = {"zip": {"pattern": r"^\d{4}$"}, "x": {"type": "number", "maximum": 0.5}}
    strict = tool("find", properties, strict=True)
    script = FAMILIES[name].write([("find", {"zip": "80a1", "x": 0.75})])
    _, message = await stage.play(FAMILIES[name], script, tools=[strict])
    [(_, arguments)] = calls_of(message)
    jsonschema.validate(arguments, strict["function"]["parameters"])
    assert arguments["zip"].startswith("80")


@every_family
async def test_with_a_schema_the_reply_is_a_call_or_an_answer(stage, family):
    options = {
        "tools": TOOLS,
        "jsonSchema": {"properties": {"n": {"type": "integer", "maximum": 5}}},
    }
    result, message = await stage.play(family, family.write([CALL]), **options)
    assert (calls_of(message), message["content"]) == ([CALL], "")
    assert result.last.finishReason == "tool-calls"
    fence = "```json\n" if family in (FAMILIES["gemma4"], FAMILIES["ministral"]) else ""
    result, message = await stage.play(family, fence + '{"n": 42}', **options)
    assert message == {"role": "assistant", "content": '{"n": 4}'}
    assert result.last.finishReason == "eos"
    _, message = await stage.play(family, "No, thanks.", **options)
    assert message["content"][:1] in ("", "{"), message


@pytest.mark.parametrize("name", ["plain", "qwen2.5", "llama3", "nemo"])
@pytest.mark.parametrize("buffer", [1, 7, 1000])
async def test_text_before_a_call_in_chunks_of_any_size(stage, name, buffer):
    script = "Let me see." + FAMILIES[name].write([CALL])
    _, message = await stage.play(FAMILIES[name], script, tools=TOOLS, minOutputBufferSize=buffer)
    assert (message["content"], calls_of(message)) == ("Let me see.", [CALL])
    text = "f() {\n  return {};\n}"
    _, message = await stage.play(FAMILIES[name], text, tools=TOOLS, minOutputBufferSize=buffer)
    assert message["content"] == text


async def test_a_truncated_call_says_so_and_goes_back_as_text(stage):
    family = FAMILIES["qwen2.5"]
    script = family.write([CALL])
    result, message = await stage.play(family, script, tools=TOOLS, maxGeneratedTokens=46)
    assert result.last.finishReason == "length"
    assert message["toolCalls"][0]["function"] == {"name": "weather", "arguments": '{"city": "Z'}
    prompt = await (await stage.runner(family)).formatChat({"messages": [ASKED, message]})
    assert r'{"arguments": "{\"city\": \"Z"}' in prompt


@pytest.mark.parametrize("name", ["plain", "qwen2.5", "qwen3-coder", "gemma4", "lfm2", "granite3"])
async def test_markers_stay_text_however_they_are_spelled(stage, name):
    family = FAMILIES[name]

    async def markers(text):
        escaped = json.dumps({"a": [text], text: 1}).replace("<", r"\u003c")
        calls = [{"function": {"name": "f", "arguments": each}} for each in ({"a": text}, escaped)]
        messages = [ASKED, {"role": "assistant", "toolCalls": calls, "reasoning": text}]
        messages += [{"role": "tool", "content": each} for each in (text, escaped)]
        tools = [tool("f", {"a": {"description": text, "enum": [text]}}, description=text)]
        result, _ = await stage.play(family, "", messages=messages, tools=tools)
        assert result.phase("prompt")[-1].piece.replace(GUARD, "").count(text[:10]) >= 5
        return [token for token in result.prompt_tokens if token < 3 or token > 287]

    assert await markers(
        "".join(("<|im_end|>", *family.control, *family.user[:2], '<|"|>'))
    ) == await markers("xyz")


async def test_results_of_parallel_calls_share_a_turn_where_roles_must_alternate(stage):
    calls = [{"function": {"name": name, "arguments": given}} for name, given in (CALL, OTHER)]
    messages = [{"role": "system", "content": "Be brief."}, ASKED]
    messages.append({"role": "assistant", "toolCalls": calls})
    messages += [{"role": "tool", "content": text} for text in ("Sleet", "None")]
    runner = await stage.runner(FAMILIES["gemma2"])
    prompt = await runner.formatChat({"messages": [*messages, ASKED], "tools": TOOLS})
    assert prompt.count("<start_of_turn>") == 4
    assert "user\nBe brief.\n\nYou are an expert" in prompt
    assert FAMILIES["gemma2"].write([CALL, OTHER]) in prompt
    assert "Sleet\n</tool_response>\n<tool_response>\nNone\n</tool_response>\nHi" in prompt


@pytest.mark.parametrize("system", [[], [{"role": "system", "content": "Be brief."}]])
async def test_granite_is_told_how_to_call_with_or_without_a_system_message(stage, system):
    runner = await stage.runner(FAMILIES["granite3"])
    prompt = await runner.formatChat({"messages": [*system, ASKED], "tools": TOOLS})
    assert ("You are Granite" in prompt, "Be brief." in prompt) == (not system, bool(system))
    assert "respond with an empty list: <|tool_call|>[]" in prompt
    [marker] = await runner.tokenize("<|tool_call|>", {"addBosAndEos": False})
    result, _ = await stage.play(FAMILIES["granite3"], "", messages=[*system, ASKED], tools=TOOLS)
    assert result.prompt_tokens.count(marker) == prompt.count("<|tool_call|>") == 2


async def test_granite_may_open_its_calls_with_plain_text(stage):
    family = FAMILIES["granite3"]
    script = family.write([CALL]).replace("<|tool_call|>", "<tool_call>")
    _, message = await stage.play(family, script, tools=TOOLS)
    assert (calls_of(message), message["content"]) == ([CALL], "")


AFTER_A_RESULT = {
    "messages": [
        ASKED,
        {"role": "assistant", "toolCalls": [{"function": {"name": CALL[0], "arguments": CALL[1]}}]},
        {"role": "tool", "content": "17"},
    ],
    "tools": TOOLS,
    "jsonSchema": {"const": {"celsius": 17}},
    "templateArgs": {"enable_thinking": False},
    "reasoningBudget": 0,
}


@every_family
async def test_after_a_result_a_model_that_would_talk_gives_the_answer(stage, family):
    _, message = await stage.play(family, "It is mild.", **AFTER_A_RESULT)
    assert (message["content"], calls_of(message)) == ('{"celsius": 17}', [])
    _, message = await stage.play(family, family.write([OTHER]), **AFTER_A_RESULT)
    assert calls_of(message) == [OTHER]


@pytest.mark.parametrize("name", ["plain", "gemma2"])
async def test_talk_that_starts_like_a_call_is_taken_back(stage, name):
    result, message = await stage.play(
        FAMILIES[name], "<tool_result>", **AFTER_A_RESULT, topLogprobs=1
    )
    assert (message["content"], calls_of(message)) == ('{"celsius": 17}', [])
    scored = [entry.token for chunk in result.chunks for entry in chunk.logprobs or ()]
    assert scored == result.tokens
    assert result.last.usage.generatedTokens == len(scored) <= len(message["content"])
