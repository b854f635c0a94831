"""Every chat template in the engine's tree: no history loses a message, and no call an argument."""

import os
import re

import pytest

from llamarunner import OptionError

from .families import calls_of, tool
from .scripted import Family, engine_templates

# These are for speech and translation, and take no conversation.
_NOT_FOR_CHAT = re.compile("tts|ASR|translate")
_THOUGHTS = {"<think>": "</think>", "reasoning steps:": "[BEGIN FINAL RESPONSE]"}
_CALL_END = re.compile(
    r"<\|(call|eom_id|eot|end_of_msg)\|>.*|<\|tool_response>|<SPECIAL_12>.*", re.S
)
COMMON = [
    "GLM-4.7-Flash",
    "LFM2-8B-A1B",
    "Qwen-Qwen3-0.6B",
    "Qwen3.5-4B",
    "deepseek-ai-DeepSeek-V3.1",
    "google-gemma-2-2b-it",
    "google-gemma-4-31B-it",
    "ibm-granite-granite-3.3-2B-Instruct",
    "HuggingFaceTB-SmolLM3-3B",
    "meta-llama-Llama-3.1-8B-Instruct",
    "mistralai-Mistral-Nemo-Instruct-2407",
    "openai-gpt-oss-120b",
]


def said(role, number, **more):
    return {"role": role, "content": f"word{number}."} | more


def call(number, **more):
    return {"function": {"name": "read", "arguments": f'{{"path": "word{number}."}}'}} | more


def calling(*calls, **more):
    return {"role": "assistant", "toolCalls": list(calls)} | more


def result(number, call_id):
    return said("tool", number, toolCallId=call_id)


def roles(text):
    return [said(role, number) for number, role in enumerate(text.split())]


ASKED, A, B = said("user", 0), "call_Qx81bTn3Lw0pZr7Y", "toolu_01A09q90qw90lq917835lq9"
HISTORIES = {
    "plain": roles("system user assistant user"),
    "late system": roles("system user assistant system user"),
    "last system": roles("user assistant user system"),
    "two systems": roles("system developer user"),
    "only system": roles("system"),
    "two users": roles("user user"),
    "two assistants": roles("user assistant assistant user"),
    "greeting": roles("system assistant user"),
    "call": [ASKED, calling(call(1, id=A)), result(2, A)],
    "no ids": [ASKED, calling(call(1)), said("tool", 2)],
    "two calls": [ASKED, calling(call(1, id=A), call(2, id=B)), result(3, B), result(4, A)],
    "text and call": [
        *(ASKED, calling(call(1, id=A), content="word2.", reasoning="Hm."), result(3, A)),
        *(said("assistant", 4), said("user", 5)),
    ],
    "user after result": [ASKED, calling(call(1, id=A)), result(2, A), said("user", 3)],
    "two rounds": [
        *(ASKED, calling(call(1, id=A)), result(2, A)),
        *(calling(call(3, id=B)), result(4, B), said("system", 5)),
    ],
    "stray result": [ASKED, said("assistant", 1), result(2, A)],
    "cut call": [
        *(ASKED, calling({"id": A, "function": {"name": "read", "arguments": '{"path": "word1.'}})),
        result(2, A),
    ],
}

READ = tool("read", {"path": {"type": "string", "description": "Where the file is"}})
READ["function"]["parameters"]["properties"] |= {
    "offset": {"type": "integer"},
    "limit": {"type": "integer", "maximum": 99},
    "tags": {"type": "array", "items": {"type": "string"}},
    "exact": {"type": "boolean"},
}
TOOLS = [READ, tool("read_all", {}, description="Reads everything")]
ODD_TOOL = tool("odd", {"list": {"type": "array"}, "anything": True, "map": {"type": "object"}})
CALLS = [
    ("read", {"limit": 20, "path": "Zürich 7", "offset": 300}),
    ("read", {"tags": ["a b", "c"], "exact": True, "path": "42"}),
    ("read_all", {}),
]


def pytest_generate_tests(metafunc):
    if "template" in metafunc.fixturenames:
        names = sorted(path.stem for path in engine_templates().glob("*.jinja"))
        rare = [name for name in names if name not in COMMON and not _NOT_FOR_CHAT.search(name)]
        slow = [pytest.param(name, marks=pytest.mark.slow) for name in rare]
        metafunc.parametrize("template", COMMON + slow)


async def test_every_history_keeps_every_message(stage, template):
    runner = await stage.runner(Family(template))
    for name, messages in HISTORIES.items():
        words = re.findall(r"word\d\.", str(messages))
        for tools in ([], TOOLS):
            prompt = await runner.formatChat({"messages": messages, "tools": tools})
            assert [word for word in words if word not in prompt] == [], (name, bool(tools))


async def test_results_are_shown_in_the_order_of_their_calls(stage, template):
    runner = await stage.runner(Family(template))
    prompt = await runner.formatChat({"messages": HISTORIES["two calls"], "tools": TOOLS})
    assert prompt.index("word4.") < prompt.index("word3.")


@pytest.mark.parametrize("ids", [("", ""), ("a1", "b2"), ("same", "same")])
async def test_results_without_ids_of_their_own_are_matched_by_name(stage, ids):
    names = ("balance", "debt")
    calls = [
        {"id": id, "function": {"name": n, "arguments": {}}}
        for id, n in zip(ids, names, strict=True)
    ]
    shared = {"toolCallId": "same"} if "same" in ids else {}
    results = [{"role": "tool", "name": n, "content": f"My {n}."} | shared for n in reversed(names)]
    messages = [ASKED, {"role": "assistant", "toolCalls": calls}, *results]
    runner = await stage.runner(Family("Qwen-Qwen3-0.6B"))
    for last in (results[1], results[1] | {"name": ""}):
        prompt = await runner.formatChat({"messages": [*messages[:-1], last], "tools": TOOLS})
        assert prompt.index("My balance.") < prompt.index("My debt.")


async def test_tools_are_shown_however_sparse_their_schemas(stage, template):
    runner = await stage.runner(Family(template))
    prompt = await runner.formatChat({"messages": [ASKED], "tools": [*TOOLS, ODD_TOOL]})
    for text in ("read_all", "Reads everything", "Where the file is", "odd"):
        assert text in prompt


async def written(runner, calls, options):
    """What the model would write after the prompt, to make the calls as its template does."""

    async def rendered(*messages):
        shown = {"messages": [ASKED, *messages], "addAssistant": not messages}
        return (await runner.formatChat(options | shown)).rpartition("word0.")[2]

    made = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    prompt, whole = await rendered(), await rendered(calling(*made))
    shared = len(re.sub("<[^>]*$", "", os.path.commonprefix([prompt, whole])))  # noqa: RUF071
    opened, script = prompt[shared:], whole[shared:]
    if generic := re.search(r"<tool_call>\[.*</tool_call>", whole):
        script = generic[0]  # the template knows nothing of it, and may put text around it
    if closing := next(
        (end for start, end in _THOUGHTS.items() if opened.strip().endswith(start)), ""
    ):
        script = closing + script
    elif "</think>" in opened:
        script = script.rpartition("</think>")[2]
    # The tiny model has an end token of its own.
    turn_end = (await rendered(said("assistant", 1))).rpartition("word1.")[2]
    return _CALL_END.sub("", script.removesuffix(turn_end))


@pytest.mark.parametrize("choice", ["auto", "required"])
async def test_a_call_comes_back_as_it_was_written(stage, template, choice):
    family = Family(template)
    options = {"messages": [ASKED], "tools": TOOLS, "toolChoice": choice}
    options |= {"templateArgs": {"enable_thinking": False}}
    for each in CALLS:
        script = await written(await stage.runner(family), [each], options)
        result, message = await stage.play(family, script, maxGeneratedTokens=700, **options)
        assert result.last.finishReason == "tool-calls", (script, message)
        assert (calls_of(message), message["content"].strip()) == ([each], ""), script


async def test_two_calls_come_back_where_a_turn_can_hold_them(stage, template):
    if re.search("Llama-3.[123]-|gpt-oss|GigaChat", template) and "Hermes" not in template:
        pytest.skip("its format has one call in a turn")
    family, calls = Family(template), [CALLS[2], CALLS[0]]
    options = {"messages": [ASKED], "tools": TOOLS, "templateArgs": {"enable_thinking": False}}
    script = await written(await stage.runner(family), calls, options)
    _, message = await stage.play(family, script, maxGeneratedTokens=900, **options)
    if "functionary-medium-v3.2" in template:
        # The engine's parser stops after its first call. The rest is at least not lost.
        assert (calls_of(message), message["content"][:8]) == (calls[:1], ">>>read\n")
    else:
        assert (calls_of(message), message["content"].strip()) == (calls, ""), script


async def test_lists_and_dictionaries_are_printed_as_in_python(stage):
    value = ["a", [1, 2.5], {"k": True, "none": None}]
    source = "{% macro show(x) %}{{ x }}{% endmacro %}{{ value }} {{ show(value[2]) }}"
    options = {"messages": [ASKED], "chatTemplate": source, "templateArgs": {"value": value}}
    assert await (await stage.runner(Family())).formatChat(options) == f"{value} {value[2]}"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("{{ messages[-1].content }}", r"messages\[0\]: the chat template cannot show it"),
        ("{{ raise_exception('No chats') }}", "messages: the chat template failed: .*No chats"),
    ],
)
async def test_what_a_template_cannot_show_is_an_error(start, source, reason):
    options = {"messages": roles("user assistant user"), "chatTemplate": source}
    with pytest.raises(OptionError, match=reason):
        await (await start()).formatChat(options)


async def test_a_template_may_change_the_words(start):
    source = "{% for m in messages %}{{ m.content | upper }}{% endfor %}"
    prompt = await (await start()).formatChat(
        {"messages": roles("user assistant"), "chatTemplate": source}
    )
    assert prompt == "WORD0.WORD1."


@pytest.mark.parametrize(
    ("file", "shown"),
    [
        ("Qwen-Qwen3-0.6B", ["user", "user", "assistant", "system", "user", "assistant"]),
        ("Qwen3.5-4B", ["user", "user", "assistant", "user", "user", "assistant"]),
    ],
)
async def test_a_history_is_reshaped_only_as_far_as_it_must_be(stage, file, shown):
    runner = await stage.runner(Family(file))
    prompt = await runner.formatChat({"messages": roles("user user assistant system user")})
    assert re.findall(r"<\|im_start\|>(\w+)", prompt) == shown


async def test_thoughts_inside_the_content_are_taken_as_reasoning(stage):
    runner = await stage.runner(Family("openai-gpt-oss-120b"))
    prompts = [
        await runner.formatChat({"messages": [ASKED, calling(call(1, id=A), **each), result(2, A)]})
        for each in (
            {"reasoning": "Let me look."},
            {"content": "<think>\nLet me look.\n</think>\n"},
        )
    ]
    assert prompts[0] == prompts[1]
    assert "analysis<|message|>Let me look." in prompts[0]
