"""The figures of docs/answers.md, on a part of its sample and with room for chance.

BFCL's questions need BFCL_DATA to name the folder bfcl_eval/data of ShishirPatil/gorilla.
"""

import asyncio
import os
from pathlib import Path

import pytest

from benchmarks.answers import bfcl, turns
from benchmarks.answers.__main__ import MODELS
from benchmarks.answers.contestants import extract, use_tools
from benchmarks.answers.records import Record, records
from llamarunner import load

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(900)]
SMALL, LARGE, EXPERTS = MODELS


async def right_answers(model, questions):
    async with load(model) as runner:
        outcomes = await asyncio.gather(*(use_tools(runner, each) for each in questions))
    assert [each.text for each in outcomes if "<tool" in each.text or "</tool" in each.text] == []
    return sum(each.is_right(outcome) for each, outcome in zip(questions, outcomes, strict=True))


@pytest.mark.parametrize(("model", "least"), [(SMALL, 4), (LARGE, 13), (EXPERTS, 12)])
async def test_bfcl(model, least):
    if "BFCL_DATA" not in os.environ:
        pytest.skip("BFCL_DATA is not set")
    questions = bfcl.questions(Path(os.environ["BFCL_DATA"]), 5, tuning=False)
    assert await right_answers(model, questions) >= least


@pytest.mark.parametrize(("model", "least"), [(SMALL, 6), (LARGE, 12), (EXPERTS, 10)])
async def test_everyday_turns(model, least):
    assert await right_answers(model, turns.questions(5, tuning=False)) >= least


@pytest.mark.parametrize(("model", "least"), [(SMALL, 37), (LARGE, 49), (EXPERTS, 46)])
async def test_extraction(model, least):
    written = records(8, tuning=False)
    async with load(model) as runner:
        extracted = await asyncio.gather(*(extract(runner, each) for each in written))
    assert all(map(Record.is_valid, written, extracted))
    assert sum(map(Record.right_fields, written, extracted)) >= least


@pytest.mark.parametrize("model", [LARGE, EXPERTS])
async def test_a_plain_function_is_called_and_its_result_used(model):
    def get_weather(city: str) -> str:
        """Gives the current weather in a city."""
        return f"Sleet in {city}, and -7 degrees."

    async with load(model) as runner:
        chat = runner.chat(tools=[get_weather], max_tokens=100, seed=1)
        reply = await chat.ask("What's the weather in Oslo?")
    assert chat.messages[2]["content"] == "Sleet in Oslo, and -7 degrees."
    assert "7" in reply.text
