"""Reasoning, prefill, and constraints on a chat's reply."""

import pytest

from llamarunner import OptionError

from .families import FAMILIES, TOOLS, calls_of
from .scripted import Family

QWEN3 = FAMILIES["qwen3"]
ASKED = {"role": "user", "content": "Hi"}
SCHEMA = {"properties": {"n": {"type": "integer", "maximum": 5}}, "required": ["n"]}
THINKERS = {
    "qwen3": (QWEN3, "<think>\n{}\n</think>\n\n"),
    "qwen3.5": (Family("Qwen3.5-4B", user=QWEN3.user), "{}\n</think>\n\n"),
    "qwq": (Family("Qwen-QwQ-32B", user=QWEN3.user), "{}</think>"),
    "ministral": (FAMILIES["ministral"], "[THINK]{}[/THINK]"),
    "gemma4": (FAMILIES["gemma4"], "<|channel>thought\n{}<channel|>"),
}
every_thinker = pytest.mark.parametrize(("family", "thought"), THINKERS.values(), ids=THINKERS)


def prefilled(content="", **more):
    return [ASKED, {"role": "assistant", "content": content} | more]


@every_thinker
async def test_reasoning_streams_apart(stage, family, thought):
    result, message = await stage.play(family, thought.format("Let me think.") + "Hello!")
    assert (message["reasoning"].strip(), message["content"]) == ("Let me think.", "Hello!")
    assert sum(bool(chunk.reasoning) for chunk in result.chunks) > 10


@every_thinker
async def test_a_schema_holds_after_free_reasoning(stage, family, thought):
    fence = "```json\n" if family.file.startswith(("mistral", "google")) else ""
    script = thought.format("Not {JSON}.") + fence + '{"n": 4}'
    result, message = await stage.play(family, script, jsonSchema=SCHEMA)
    assert (message["reasoning"].strip(), message["content"]) == ("Not {JSON}.", '{"n": 4}')
    assert result.last.finishReason == "eos"


async def test_a_bare_number_after_reasoning(stage):
    schema = {"type": "integer", "maximum": 50}
    _, message = await stage.play(QWEN3, "<think>\nHm\n</think>\n\n427", jsonSchema=schema)
    assert message["content"] == "42"


async def test_the_thinking_switch(stage):
    off = {"templateArgs": {"enable_thinking": False}}
    result, message = await stage.play(QWEN3, "Hello!", **off)
    assert result.phase("prompt")[-1].piece.endswith("assistant\n<think>\n\n</think>\n\n")
    assert message == {"role": "assistant", "content": "Hello!"}
    _, message = await stage.play(QWEN3, '{"n": 4}', jsonSchema=SCHEMA, **off)
    assert message == {"role": "assistant", "content": '{"n": 4}'}
    result, _ = await stage.play(QWEN3, "")
    assert result.phase("prompt")[-1].piece.endswith("assistant\n")


@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize("template", ["Qwen-Qwen3-0.6B", "HuggingFaceTB-SmolLM3-3B"])
async def test_a_tag_in_the_reasoning_starts_no_call(stage, template, choice):
    call = ("weather_alerts", {"region": "Alps"})
    write = QWEN3.write if template == QWEN3.file else FAMILIES["plain"].write
    script = "<think>\nUse <tool_call>\n now\n</think>\n\n" + write([call])
    family = Family(template, user=QWEN3.user)
    _, message = await stage.play(family, script, tools=TOOLS, toolChoice=choice)
    assert message["reasoning"].strip() == "Use <tool_call>\n now"
    assert (message["content"], calls_of(message)) == ("", [call])


@pytest.mark.parametrize("budget", [8, 100])
async def test_unfinished_reasoning_is_not_content(stage, budget):
    result, message = await stage.play(QWEN3, "<think>\nOne two", maxGeneratedTokens=budget)
    assert message["content"] == ""
    assert (message["reasoning"], result.last.finishReason) == (
        ("One tw", "length") if budget == 8 else ("One two", "eos")
    )


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
@pytest.mark.parametrize("tools", [[], TOOLS], ids=["alone", "tools"])
async def test_prefill_is_continued_and_not_sent_back(stage, family, tools):
    result, message = await stage.play(family, " world", messages=prefilled("Hello"), tools=tools)
    assert result.phase("prompt")[-1].piece.endswith("Hello")
    assert message == {"role": "assistant", "content": " world"}


async def test_prefilled_reasoning_is_continued(stage):
    script = " it is.\n</think>\n\nYes"
    _, message = await stage.play(QWEN3, script, messages=prefilled(reasoning="I think"))
    assert (message["reasoning"].rstrip(), message["content"]) == (" it is.", "Yes")


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5", "qwq"])
@pytest.mark.parametrize(
    ("given", "script", "said"),
    [
        ("<think>\nDone.\n</think>\n\nThe answer", " is 4.", {"content": " is 4."}),
        ("\n<think>Done.</think>", "Four.", {"content": "Four."}),
        ("<think>\n\n</think>\n\n", "Four.", {"content": "Four."}),
        ("<think>\nDone", "?</think>Four.", {"content": "Four.", "reasoning": "?"}),
        ("<think>\n", "Hm</think>Four.", {"content": "Four.", "reasoning": "Hm"}),
    ],
)
async def test_a_prefill_may_bring_its_own_think_block(stage, name, given, script, said):
    result, message = await stage.play(THINKERS[name][0], script, messages=prefilled(given))
    turn = result.phase("prompt")[-1].piece.rpartition("assistant")[2]
    assert "".join(turn.split()) == "".join(given.split())
    assert message == {"role": "assistant"} | said


async def test_a_think_block_is_text_to_a_model_that_does_not_think(stage):
    given = "<think>Done.</think>The answer"
    result, _ = await stage.play(Family(), "", messages=prefilled(given))
    assert result.phase("prompt")[-1].piece.endswith(given)


async def test_an_empty_prefill_is_none(stage):
    result, _ = await stage.play(Family(), "", messages=prefilled())
    assert result.phase("prompt")[-1].piece.endswith("Hi<|im_end|>\n<|im_start|>assistant\n")


@pytest.mark.parametrize("name", ["plain", "gemma2", "qwen2.5"])
async def test_a_required_call_after_a_prefill(stage, name):
    call = ("weather_alerts", {"region": "Alps"})
    options = {"messages": prefilled("See <|im_end|>:"), "tools": TOOLS, "toolChoice": "required"}
    _, message = await stage.play(FAMILIES[name], FAMILIES[name].write([call]), **options)
    assert calls_of(message) == [call]


@pytest.mark.parametrize("name", ["plain", "qwen3", "gemma4"])
async def test_a_grammar_covers_exactly_the_generated_text(stage, name):
    options = {"grammar": 'root ::= " yes" | " no"', "tools": TOOLS, "toolChoice": "none"}
    for messages in ([ASKED], prefilled("I say")):
        result, message = await stage.play(FAMILIES[name], " nay", messages=messages, **options)
        assert (message["content"], result.last.finishReason) == (" no", "eos")


async def test_a_lone_system_message_is_kept_without_a_system_role(stage):
    runner = await stage.runner(FAMILIES["gemma2"])
    assert "Brief" in await runner.formatChat(
        {"messages": [{"role": "system", "content": "Brief"}]}
    )


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nested"),
        ("{{ " + "(" * 1000 + "1" + ")" * 1000 + " }}", "nested"),
        ("{% for i in range(1000000 * 1000000) %}x{% endfor %}", "memory"),
        ("{{ range(5, -9000000000000, -1) | length }}", "memory"),
        ("{% set r = range(99) %}" + "{% for i in r %}" * 9 + "{% endfor %}" * 9, "steps"),
        (
            "{% macro f(n) %}{% if n %}{{ f(n-1) ~ f(n-1) }}{% endif %}{% endmacro %}{{ f(60) }}",
            "steps",
        ),
        ("{{ range(9223372036854775800, 9223372036854775807, 5) }}", "memory"),
        ("{{ 'a' * 100000000000 }}", "steps"),
        ("{{ a" + ".a" * 400_000 + " }}", "one tag has over"),
    ],
    ids=[
        "recursion",
        "brackets",
        "range",
        "falling-range",
        "loops",
        "doubling",
        "wrap",
        "product",
        "chain",
    ],
)
async def test_a_runaway_template_is_refused(start, template, reason):
    runner = await start()
    with pytest.raises(OptionError, match=reason):
        await runner.formatChat({"messages": [ASKED], "chatTemplate": template})
    assert "Hi" in await runner.formatChat({"messages": [ASKED]})


async def test_a_syntax_error_names_its_cause(start):
    with pytest.raises(OptionError, match="endfro"):
        await (await start()).formatChat({"messages": [ASKED], "chatTemplate": "{% endfro %}"})


@every_thinker
@pytest.mark.parametrize("buffer", [1, 20])
async def test_stops_apply_to_the_answer(stage, family, thought, buffer):
    script = thought.format("One.\n\nTwo.") + "Hello!\n\nMore"
    result, message = await stage.play(family, script, stop=["\n\n"], minOutputBufferSize=buffer)
    assert (message["reasoning"].strip(), message["content"]) == ("One.\n\nTwo.", "Hello!")
    assert (result.last.finishReason, result.last.stopString) == ("stop", "\n\n")
    assert result.last.usage.generatedTokens == len(result.tokens)


async def test_a_stop_does_not_cut_a_call(stage):
    call = ("weather_alerts", {"region": "a, b"})
    result, message = await stage.play(QWEN3, QWEN3.write([call]), tools=TOOLS, stop=[","])
    assert (calls_of(message), result.last.finishReason) == ([call], "tool-calls")


@every_thinker
@pytest.mark.parametrize("budget", [0, 12])
async def test_a_budget_closes_the_reasoning(stage, family, thought, budget):
    script = thought.partition("{}")[0] + "é" * 40
    _, message = await stage.play(family, script, reasoningBudget=budget, maxGeneratedTokens=60)
    assert budget - 2 <= len(message.get("reasoning", "").strip().encode()) <= budget + 1
    assert "\ufffd" not in message.get("reasoning", "")
    assert "é" in message["content"]


async def test_a_call_in_thoughts_that_are_never_closed(stage):
    call = ("weather", {"city": "Bern", "days": 3})
    script = "<think>\nUse <tool_call> now.\n"
    result, message = await stage.play(QWEN3, script + QWEN3.write([call]), tools=TOOLS)
    assert (calls_of(message), result.last.finishReason) == ([call], "tool-calls")
    for rest in (QWEN3.write([("weather", {"days": 30})]), QWEN3.write([call]) + " or not"):
        result, message = await stage.play(QWEN3, script + rest, tools=TOOLS)
        assert (calls_of(message), result.last.finishReason) == ([], "eos")


@every_thinker
async def test_long_passages_come_through_whole(stage, family, thought):
    words = " ".join(f"é{number}<" for number in range(150)) + "."
    _, message = await stage.play(family, thought.format(words) + words, maxGeneratedTokens=3000)
    assert (message["reasoning"].strip(), message["content"]) == (words, words)


@pytest.mark.parametrize(
    ("constraint", "script", "answer"),
    [
        ({"regex": r"\d{3}-[a-z]+\."}, "123-ab.c", "123-ab."),
        ({"regex": r'"|é{2}\n'}, "éé\n", "éé\n"),
        ({"choice": ["yes", "yes, sir", "no"]}, "yes, madam", "yes, sir"),
        ({"choice": ["yes", "yes, sir", "no"]}, "yes", "yes"),
    ],
)
async def test_a_regex_or_a_choice_holds_the_answer(stage, constraint, script, answer):
    for family, thought in ((Family(), ""), (QWEN3, "<think>\nHm\n</think>\n\n")):
        result, message = await stage.play(family, thought + script, **constraint)
        assert (message["content"], result.last.finishReason) == (answer, "eos")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"regex": "(a"}, r"regex: cannot be read: missing \)"),
        ({"regex": "a^b"}, "regex: no text matches it"),
        ({"choice": []}, "choice: "),
        ({"choice": ["a" * 4000] * 251}, "choice: has more than 1,000,000 characters"),
        ({"regex": "a", "choice": ["a"]}, "choice: cannot be combined with regex"),
        ({"choice": ["a"], "jsonSchema": SCHEMA}, "jsonSchema: cannot be combined with choice"),
        ({"regex": "a", "messages": prefilled("I")}, "regex: cannot be combined with a prefilled"),
    ],
)
async def test_a_bad_regex_or_choice_is_refused_at_the_call(start, options, reason):
    with pytest.raises(OptionError, match=reason):
        (await start()).createChatStream({"messages": [ASKED]} | options)


async def test_reasoning_is_sampled_although_the_answer_is_not(stage):
    samplers = [{"type": "temperature", "temp": 1000}, {"type": "dist", "seed": 2}]
    options = {"jsonSchema": SCHEMA, "greedyStructure": True, "samplers": samplers}
    _, message = await stage.play(QWEN3, '{"n": 4}', **options)
    assert message["content"] == '{"n": 4}'
    thinker = THINKERS["qwen3.5"][0]
    _, message = await stage.play(thinker, "One two three", maxGeneratedTokens=6, **options)
    assert not "One two three".startswith(message["reasoning"])
