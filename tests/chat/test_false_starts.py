"""Markup that is neither a call nor an answer is taken back, and never shown."""

import json

import pytest

from tests.asking.script import Script
from tests.support.running import read, starter

from .families import FAMILIES, TOOLS, calls_of

ASKED = {"role": "user", "content": "Hi"}
CALL = ("weather_alerts", {"region": "Alps"})
PLAIN = FAMILIES["plain"]
LISTED = json.dumps([{"name": CALL[0], "arguments": CALL[1]}])
ANSWERED = [
    ASKED,
    {"role": "assistant", "toolCalls": [{"function": {"name": CALL[0], "arguments": CALL[1]}}]},
    {"role": "tool", "content": "None"},
]


async def say(runner, script, **options):
    options = {"messages": [ASKED], "tools": TOOLS, "maxGeneratedTokens": 200} | options
    options |= {"minOutputBufferSize": 1, "topLogprobs": 0}
    stream = runner.createChatStream(options, logits_processor=script)
    result = await read(stream)
    assert [each.token for c in result.chunks for each in c.logprobs or ()] == result.tokens
    return await stream.message()


@pytest.mark.parametrize(
    ("name", "declining"),
    [
        ("plain", "<tool_call>[]</tool_call>"),
        ("plain", "<tool_call>\n[ ]"),
        ("plain", "<tool_call></tool_call>"),
        ("plain", " []"),
        ("plain", "The query cannot be answered with the provided tools."),
        ("plain", '[{"name": "weathercock", "arguments": {}}]'),
        ("granite3", "<tool_call>[]"),
        ("granite3", "<|tool_call|>[]"),
        ("nemo", "[TOOL_CALLS][]"),
        ("lfm2", "<|tool_call_start|>[]<|tool_call_end|>"),
    ],
)
@pytest.mark.parametrize("schema", [None, {"type": "string"}], ids=["text", "schema"])
async def test_a_model_that_declines_to_call_answers_without_the_tools(
    stage, start, name, declining, schema
):
    if schema and "tool" not in declining.partition("[]")[0].lower().removesuffix("tools."):
        declining = "<tool_call>[]"  # under a schema, nothing else can start a reply
    offered = {"messages": [ASKED], "tools": TOOLS, "jsonSchema": schema}
    alone = offered | {"tools": []}
    model = await stage.write(FAMILIES[name], (declining, offered), ('"Hello!"', alone))
    message = await say(await start(model, nCtx=8192), None, **offered)
    assert message == {"role": "assistant", "content": '"Hello!"'}


async def test_on_any_architecture_the_answer_has_a_prompt_without_tools(any_architecture):
    async with starter(any_architecture, sandbox="process") as start:
        runner = await start(nCtx=2048)
        script = Script("<tool_call>[]", "<tool_call>[]", "Hello!")
        assert (await say(runner, script))["content"] == "Hello!"
        first, second, third = [await runner.detokenize(each) for each in script.prompts]
        assert "weather_alerts" in first
        assert second == third == await runner.formatChat({"messages": [ASKED]})
        assert (await runner.metrics()).activeStreams == 0


async def test_a_required_call_cannot_be_declined(stage):
    tools = [{"function": {"name": "now"}}]
    _, message = await stage.play(PLAIN, "<tool_call>[]", tools=tools, toolChoice="required")
    assert calls_of(message) == [("now", {})]


@pytest.mark.parametrize(
    "written",
    [
        f"<tool_response>{LISTED}</tool_response>",
        LISTED,
        LISTED[1:-1],
        f"```json\n{LISTED}\n```",
        'weather_alerts(region="Alps")',
        '[["weather_alerts", {"region": "Alps"}]]',
    ],
)
async def test_a_call_without_its_tag_gets_one(start, any_architecture, written):
    runner = await start(any_architecture, nCtx=2048)
    message = await say(runner, Script(written, PLAIN.write([CALL])))
    assert (message["content"], calls_of(message)) == ("", [CALL])


@pytest.mark.parametrize(
    ("before", "tag", "options"),
    [
        ("", "<tool_response>", {"messages": ANSWERED}),
        ("Fine. ", "<tool_response>", {}),
        ("Fine. ", "</tool_call>", {}),
        ("Fine. ", "<tool_call>[]", {}),
        ("", PLAIN.write([CALL]), {"toolChoice": "none"}),
    ],
)
async def test_a_stray_tag_is_chosen_again(start, before, tag, options):
    message = await say(await start(nCtx=2048), Script(before + tag, "Bye."), **options)
    assert message == {"role": "assistant", "content": before + "Bye."}


@pytest.mark.parametrize("name", ["qwen2.5", "qwen3-coder", "granite3", "nemo", "gemma4"])
async def test_a_model_that_may_not_call_shows_no_tag(stage, name):
    family = FAMILIES[name]
    _, message = await stage.play(family, family.write([CALL]), tools=TOOLS, toolChoice="none")
    assert family.write([CALL])[:10] not in message["content"]


@pytest.mark.parametrize(
    "text", ["The query is fine", "[1] a < b <tool", "An empty list is []", "<tools", "weather"]
)
async def test_text_that_only_starts_alike_comes_whole(stage, text):
    _, message = await stage.play(PLAIN, text, tools=TOOLS, speculation=True)
    assert message == {"role": "assistant", "content": text}


@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize("name", ["plain", "granite3"])
@pytest.mark.parametrize("copies", [2, 9])
async def test_repeated_calls_count_only_if_their_list_ends_in_time(stage, name, choice, copies):
    alike = [("weather_alerts", {"region": text}) for text in ('A"}}],', 'A"}}, B', "A")]
    calls = [*alike * copies, CALL]
    script = FAMILIES[name].write(calls)
    result, message = await stage.play(
        FAMILIES[name], script, tools=TOOLS, toolChoice=choice, maxGeneratedTokens=900
    )
    assert calls_of(message) == (calls if copies == 2 else alike)
    assert result.last.finishReason == "tool-calls"


async def test_the_call_before_a_repeat_is_kept_as_it_was_written(start, smol):
    """A real vocabulary has one token for the end of a call and the comma after it."""
    runner = await start(smol, nCtx=2048)
    tokens = await runner.tokenize(PLAIN.write([CALL] * 30))
    assert any(["}," in await runner.detokenize([each]) for each in tokens])

    def insist(so_far, logits):
        prompt.append(len(so_far))
        logits[tokens[len(so_far) - prompt[0]]] += 1000
        return logits

    prompt = []
    assert calls_of(await say(runner, insist)) == [CALL]


async def test_after_a_result_a_list_of_names_is_data(stage):
    text = '[{"name": "Pip"}, {"name": "Pip"}]'
    _, message = await stage.play(PLAIN, text, tools=TOOLS, messages=ANSWERED)
    assert message["content"] == text


@pytest.mark.parametrize("name", ["plain", "granite3", "qwen2.5", "qwen3-coder", "glm"])
@pytest.mark.parametrize("text", ["Calls go in <tool_call> tags.", "The tag is `<tool_call>`."])
async def test_a_sentence_about_the_tag_starts_no_call(stage, name, text):
    _, message = await stage.play(FAMILIES[name], text, tools=TOOLS)
    assert message == {"role": "assistant", "content": text}


async def test_arguments_may_hold_any_tag(stage):
    call = ("weather_alerts", {"region": "<tool_response></tool_call><tool_call>[]"})
    _, message = await stage.play(PLAIN, PLAIN.write([call]), tools=TOOLS)
    assert calls_of(message) == [call]
