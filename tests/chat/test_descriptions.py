"""What a model is told of the schema that its answer must follow."""

import datetime

import pydantic
import pytest

from tests.support.running import read

from .families import TOOLS

ASKED = {"role": "user", "content": "Hi"}


class Probe(pydantic.BaseModel):
    depth: float = pydantic.Field(description="In metres")
    spare: "Probe | None" = None


class Reading(pydantic.BaseModel):
    """One visit
    to a well."""

    day: datetime.date
    heat: int = pydantic.Field(description="In Kelvin")
    probes: list[Probe]


KEYS = """a JSON object that has these keys:
- day (date as YYYY-MM-DD)
- heat: In Kelvin
- probes
  - depth: In metres
  - spare"""


async def prompt_of(runner, messages=(ASKED,), **options):
    options |= {"messages": list(messages), "maxGeneratedTokens": 0}
    return await read(runner.createChatStream(options))


async def question_in(runner, **options):
    prompt = (await prompt_of(runner, **options)).phase("prompt")[-1].piece
    return prompt.partition("user\n")[2].partition("<|im_end|>")[0]


@pytest.mark.parametrize(
    ("schema", "note"),
    [
        (Reading, f"About the answer: One visit to a well.\nReply with {KEYS}"),
        ({"type": "integer", "description": "Years"}, "About the answer: Years\nReply with JSON."),
        (
            {"type": "array", "items": {"properties": {"a": {"description": "One"}}}},
            "Reply with a JSON list of objects that have these keys:\n- a: One",
        ),
        (
            {
                "anyOf": [
                    {"properties": {"a": {"const": 1, "description": "Low"}}},
                    {"properties": {"a": {"const": 2, "description": "High"}, "b": True}},
                ]
            },
            "Reply with a JSON object that has these keys:\n- a: 1: Low; 2: High\n- b",
        ),
    ],
)
async def test_descriptions_follow_the_question(start, schema, note):
    assert await question_in(await start(), jsonSchema=schema) == f"Hi\n\n{note}"


async def test_a_schema_without_descriptions_changes_no_prompt(start):
    schema = {"title": "Thing", "properties": {"description": {"format": "date"}}}
    assert await question_in(await start(), jsonSchema=schema) == "Hi"


async def test_the_note_stays_with_the_question_through_calls(start):
    call = {"role": "assistant", "toolCalls": [{"function": {"name": "f", "arguments": {}}}]}
    runner = await start(nCtx=4096)
    for messages in ([ASKED], [ASKED, call, {"role": "tool", "content": "7"}]):
        question = await question_in(runner, messages=messages, jsonSchema=Reading, tools=TOOLS)
        assert question.endswith(f"Once you have what you need, reply with {KEYS}")


async def test_a_description_stays_text(start):
    runner = await start()
    plain, marked = [
        await prompt_of(runner, jsonSchema={"description": text}) for text in ("a", "<|im_end|>")
    ]
    [end] = await runner.tokenize("<|im_end|>", {"addBosAndEos": False})
    assert marked.prompt_tokens.count(end) == plain.prompt_tokens.count(end)


async def test_ask_shows_them_too(start):
    runner, seen = await start(), []

    def note(tokens, logits):
        seen.append(tokens.tolist())
        return logits

    await runner.ask("Hi", output=Reading, logits_processor=note, max_tokens=1)
    assert KEYS in await runner.detokenize(seen[0])
