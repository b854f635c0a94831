"""A tool's arguments, in JSON and in the formats that write them as tags."""

import json

import jsonschema
import pytest

from llamarunner import OptionError
from llamarunner._models import resolve_model
from tests.support.running import read
from tests.support.tiny_models import FIRST_BYTE

from .families import FAMILIES, calls_of, tool
from .schemas import INTEGER, STRING, array, record, sampling, text
from .scripted import Family

FORMATS = ["plain", "qwen3-coder", "glm", "gemma4", "lfm2"]
every_format = pytest.mark.parametrize("family", [FAMILIES[name] for name in FORMATS], ids=FORMATS)
TAGS = ["qwen3-coder", "glm"]
ASKED = {"role": "user", "content": "Hi"}


def function(parameters, **more):
    return {"function": {"name": "f", "parameters": parameters} | more}


async def called(stage, family, parameters, arguments, **more):
    script = family.write([("f", arguments)])
    _, message = await stage.play(family, script, tools=[function(parameters, strict=True)], **more)
    [(_, written)] = calls_of(message)
    return written


@every_format
@pytest.mark.parametrize(
    ("parameters", "arguments"),
    [
        (
            {
                "properties": {"path": STRING, "offset": INTEGER, "limit": INTEGER},
                "required": ["path"],
            },
            {"limit": 20, "path": "a.txt", "offset": 300},
        ),
        (record({f"k{n}": INTEGER for n in range(14)}), {f"k{n}": n for n in reversed(range(14))}),
        (record({"a": INTEGER}, additionalProperties=STRING), {"z": "1", "a": 1, "ab": "x"}),
        (record({"a": STRING}, patternProperties={"^n_": INTEGER}), {"n_1": 1, "a": "x"}),
        ({"anyOf": [record({"id": INTEGER}), record({"name": STRING})]}, {"name": "Ada"}),
        (record({"p": record({"x": INTEGER, "y": array(STRING)})}), {"p": {"y": ["é"], "x": -1}}),
        (record({"code": STRING}), {"code": 'if a < b:\n\tprint("</function>\\n", {1})\n'}),
        (
            record({"to": STRING | {"format": "email", "maxLength": 100}}),
            {"to": "Jo.Doe@Example.com"},
        ),
        (record({"s": STRING, "e": {"enum": ["", "on"]}}), {"s": "", "e": "on"}),
    ],
    ids=["order", "many", "extra", "pattern", "anyOf", "nested", "code", "email", "empty"],
)
async def test_what_fits_comes_back_as_written(stage, family, parameters, arguments):
    written = await called(stage, family, parameters, arguments, maxGeneratedTokens=900)
    assert list(written.items()) == list(arguments.items())


@pytest.mark.parametrize("name", TAGS)
@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"type": ["string", "null"]}, "null", None),
        ({"type": ["string", "null"]}, "None", "None"),
        ({"anyOf": [INTEGER, STRING]}, "7", 7),
        ({"anyOf": [INTEGER, STRING]}, "7 days", "7 days"),
        ({"anyOf": [INTEGER | {"minimum": 10}, STRING]}, "7", "7"),
        (STRING, "7", "7"),
        (STRING, '"quoted"', '"quoted"'),
        ({}, '{"a": [1]}', {"a": [1]}),
        ({"type": "boolean"}, "True", True),
    ],
)
async def test_a_value_is_a_string_only_if_it_is_nothing_else(stage, name, schema, written, value):
    assert await called(stage, FAMILIES[name], record({"v": schema}), {"v": written}) == {
        "v": value
    }


@every_format
async def test_sampled_arguments_are_valid(stage, family):
    properties = {"zip": text(r"^\d{4}$"), "n": INTEGER | {"maximum": 5}, "e": {"enum": ["a", 1]}}
    properties |= {
        "set": array({"enum": list("xyz")}, uniqueItems=True),
        "s": STRING | {"maxLength": 3},
    }
    parameters = {
        "properties": properties,
        "required": ["n", "zip"],
        "dependentRequired": {"e": ["s"]},
    }
    options = {"messages": [ASKED], "tools": [function(parameters, strict=True)]}
    options |= {"toolChoice": {"function": {"name": "f"}}, "maxGeneratedTokens": 900}
    options |= {"templateArgs": {"enable_thinking": False}}
    runner, seen = await stage.runner(family), set()
    for seed in range(12):
        stream = runner.createChatStream(options | {"samplers": sampling(seed)})
        if (await read(stream)).last.finishReason == "tool-calls":
            [call] = (await stream.message())["toolCalls"]
            pairs = json.loads(call["function"]["arguments"], object_pairs_hook=list)
            assert len(dict(pairs)) == len(pairs)
            jsonschema.validate(dict(pairs), parameters)
            seen.add(tuple(dict(pairs)))
    assert len(seen) >= 4


async def test_a_pattern_leaves_no_way_to_spell_ascii_in_escapes(stage):
    """Real models that took one, where they wanted `\\n`, went on to spell all the rest so."""
    tools = [tool("f", {"word": text("^Zü\\n\\*$")})]
    for written, is_allowed in ((r"Z\u00fc\n*", True), (r"Z\u00fc\n\u002A", False)):
        script = f'<tool_call>[{{"name": "f", "arguments": {{"word": "{written}"}}}}]</tool_call>'
        result, _ = await stage.play(Family(), script, tools=tools, maxGeneratedTokens=len(script))
        assert (result.tokens == [FIRST_BYTE + byte for byte in script.encode()]) == is_allowed


async def test_a_line_feed_before_the_closing_tag(stage):
    script = "<tool_call>f<arg_key>word</arg_key><arg_value>tide</arg_value>\n</tool_call>"
    _, message = await stage.play(
        Family("GLM-4.7-Flash"), "</think>" + script * 2, tools=[tool("f", {"word": STRING})]
    )
    assert calls_of(message) == [("f", {"word": "tide"})] * 2


@pytest.mark.parametrize("template", ["Qwen3-Coder", "Qwen3.5-4B"])
@pytest.mark.parametrize(
    ("before", "after", "between"),
    [("\n", "", "\n"), ("", "", "\n"), ("", "", ""), ("\n", "\n", "")],
)
@pytest.mark.parametrize(
    "city", ["Oslo", "", "End with </parameter> here", "<a>1</parameter>\n</parameters>"]
)
async def test_a_value_may_share_a_line_with_its_tags(
    stage, template, before, after, between, city
):
    made = [("f", {"days": 3, "city": city}), ("f", {"city": "Bergen", "days": 14})]
    script = FAMILIES["qwen3-coder"].write(made)
    for key, value in (pair for _, arguments in made for pair in arguments.items()):
        written = f"<parameter={key}>{before}{value}{after}</parameter>{between}"
        script = script.replace(f"<parameter={key}>\n{value}\n</parameter>\n", written)
    _, message = await stage.play(
        Family(template, user=FAMILIES["qwen3"].user),
        script,
        tools=[tool("f", {"city": STRING, "days": INTEGER})],
        templateArgs={"enable_thinking": False},
    )
    assert calls_of(message) == made


async def test_an_intricate_tool_costs_the_next_one_nothing(stage):
    choices = [{"anyOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(20)]
    tools = [{"function": {"name": "g", "parameters": {"allOf": choices}}}]
    tools.append(function(record({"n": INTEGER | {"maximum": 5}})))
    family = FAMILIES["plain"]
    with pytest.warns(UserWarning, match=r"tools\[0\].function.parameters: is too large"):
        _, message = await stage.play(family, family.write([("f", {"n": 42})]), tools=tools)
    assert calls_of(message) == [("f", {"n": 4})]


@pytest.mark.parametrize("name", ["plain", "qwen3-coder"])
async def test_what_cannot_be_enforced_warns_or_if_strict_is_refused(stage, name):
    parameters = record({"a": text(r"(.)\1"), "b": {"type": "int"}})
    family, place = FAMILIES[name], r"tools\[0\].function.parameters.properties"
    script = family.write([("f", {"a": "xy", "b": 1})])
    with pytest.warns(UserWarning, match=place) as caught:
        _, message = await stage.play(family, script, tools=[function(parameters)])
    assert calls_of(message) == [("f", {"a": "xy", "b": 1})]
    assert "a.pattern: has a backreference" in str(caught[0].message)
    with pytest.raises(OptionError, match=f"{place}.a.pattern"):
        await stage.play(family, "", tools=[function(parameters, strict=True)])


async def test_punctuation_and_keys_in_the_usual_order_are_drafted(stage):
    family = FAMILIES["plain"]
    arguments = {"departure_airport": 1, "arrival_airport": 2, "passenger_count": 3}
    tools = [tool("f", dict.fromkeys(arguments, INTEGER))]
    script = family.write([("f", arguments)])
    result, message = await stage.play(family, script, tools=tools, speculation=True)
    assert calls_of(message) == [("f", arguments)]
    assert result.last.timings.acceptedTokens > sum(map(len, arguments)) * 0.8


@pytest.mark.slow
async def test_a_real_model_keeps_its_own_order(start):
    runner = await start(
        resolve_model("HuggingFaceTB/SmolLM2-360M-Instruct"), nCtx=1024, nThreads=2
    )
    parameters = {"properties": {"path": STRING, "offset": INTEGER, "limit": INTEGER}}
    tools = [{"function": {"name": "read", "parameters": parameters | {"required": ["path"]}}}]
    asked = {"role": "user", "content": "Call read with path a.txt, limit 20 and offset 300"}
    options = {"messages": [asked], "tools": tools, "toolChoice": {"function": {"name": "read"}}}
    message = await runner.createChatStream(options).message()
    assert calls_of(message) == [("read", {"path": "a.txt", "limit": 20, "offset": 300})]
