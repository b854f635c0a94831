"""The order of keys in the default layout."""

import itertools
import json

import pytest

from .scripted import Family

KEYS = ("age", "city", "name")


@pytest.mark.parametrize("required", [[], ["city"], ["age", "name"]])
async def test_an_optional_key_may_come_at_any_point(stage, required):
    schema = {"properties": {key: {"type": "integer"} for key in KEYS}, "required": required}
    for order in itertools.permutations(KEYS):
        written = json.dumps(dict.fromkeys(order, 1))
        result, _ = await stage.play(Family(), written, jsonSchema=schema)
        assert (result.text == written) == ([key for key in order if key in required] == required)


@pytest.mark.parametrize(
    "more",
    [
        {"additionalProperties": True},
        {"dependentRequired": {"name": ["age"]}},
        {"minProperties": 2},
    ],
)
async def test_an_earlier_key_may_follow_whatever_else_the_schema_says(stage, more):
    schema = {"properties": {key: {"type": "integer"} for key in KEYS}} | more
    order = ["name", "pet", "age"] if "additionalProperties" in more else ["name", "age"]
    written = json.dumps(dict.fromkeys(order, 1))
    result, _ = await stage.play(Family(), written, jsonSchema=schema)
    assert result.text == written
