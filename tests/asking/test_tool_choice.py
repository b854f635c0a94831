"""Whether a turn calls a tool, and how its tokens are chosen."""

import functools

import pytest

from llamarunner import OptionError
from tests.support.tiny_models import FIRST_BYTE

from .script import Script, calls, results, roles


def ring() -> str:
    return "Rang."


def knock(door: int) -> str:
    return "Knocked."


FRONT = functools.partial(knock, door=1)


@pytest.mark.parametrize(
    ("choice", "result"),
    [
        ("required", "Rang."),
        ("knock", "Knocked."),
        (FRONT, "Knocked."),
        ({"type": "function", "function": {"name": "knock"}}, "Knocked."),
    ],
)
async def test_a_choice_holds_for_the_first_round_of_each_turn(runner, choice, result):
    chat = runner.chat(tools=[ring, FRONT], tool_choice=choice, seed=1)
    for _ in range(2):
        reply = await chat.ask("Hi", logits_processor=Script(calls(("ring", {})), "Done."))
        assert reply.text == "Done."
    assert results(chat) == [result] * 2


async def test_a_turn_may_overrule_its_chat(runner):
    chat = runner.chat(tools=[ring], tool_choice="required")
    await chat.ask("Hi", tool_choice="auto", logits_processor=Script("No."))
    await chat.ask("Hi", tool_choice="none", logits_processor=Script(calls(("ring", {})), "No."))
    assert (roles(chat), chat.messages[-1]["content"]) == ("user assistant user assistant", "No.")


@pytest.mark.parametrize(
    ("tools", "choice", "reason"),
    [
        ([], "required", "asks for a call, but there are no tools"),
        ([ring], "rung", "there is no tool rung.*ring"),
        ([ring], knock, "expected .* one of the tools"),
        ([ring], True, "expected"),
    ],
)
async def test_a_wrong_choice_is_refused(runner, tools, choice, reason):
    with pytest.raises(OptionError, match=f"tool_choice: {reason}"):
        await runner.chat(tools=tools).ask("Hi", tool_choice=choice)
    with pytest.raises(OptionError, match="tool_choice"):
        await anext(runner.ask_each(["Hi"], tool_choice=choice))


class Wavering(Script):
    """Each token of its replies is only a little likelier than the letter x."""

    def __call__(self, tokens, logits):
        logits = super().__call__(tokens, logits)
        if logits.argmax() >= FIRST_BYTE:
            logits[FIRST_BYTE + ord("x")] = logits.max() - 0.1
        return logits


async def test_by_default_only_prose_is_sampled(runner):
    word = "abcdefghijklmnopqrstuvw"

    def echo(text: str) -> str:
        return text

    chat = runner.chat(tools=[echo], seed=1)
    reply = await chat.ask("Hi", logits_processor=Wavering(calls(("echo", {"text": word})), word))
    assert results(chat) == [word]
    assert "x" in reply.text

    typed = {"output": {"type": "string"}, "seed": 1, "max_tokens": len(word) + 2}
    reply = await runner.ask("Hi", logits_processor=Wavering(f'"{word}"'), **typed)
    assert reply.value == word
    reply = await runner.ask("Hi", logits_processor=Wavering(f'"{word}"'), temperature=1, **typed)
    assert "x" in reply.text


class Runaway(Script):
    """If its wish is refused, it would rather write a zero than anything else."""

    def __call__(self, tokens, logits):
        logits[FIRST_BYTE + ord("0")] += 100
        return super().__call__(tokens, logits)


@pytest.mark.parametrize("after", ["\n", ",", ".5"])
async def test_a_number_ends_where_the_model_wants_it_to(runner, after):
    schema = {"properties": {"n": {"type": "integer"}}, "required": ["n"]}
    reply = await runner.ask("Hi", output=schema, logits_processor=Runaway('{"n": 7' + after))
    assert reply.value == {"n": 7}
