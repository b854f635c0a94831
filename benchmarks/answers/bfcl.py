"""Questions from the Berkeley Function Calling Leaderboard, judged by its published rules."""

import itertools
import json
import random
import re
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.answers.questions import Call, Outcome, Question

GROUPS = {
    "simple": "simple_python",
    "multiple": "multiple",
    "parallel": "parallel",
    "irrelevance": "irrelevance",
}
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
# Among a parameter's accepted values, this says that it may be left out.
_LEFT_OUT = ""


def _as_json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """BFCL names its types as Python does."""
    result = dict(schema)
    if "type" in schema:
        result["type"] = _JSON_TYPES.get(schema["type"], schema["type"])
    if "items" in schema:
        result["items"] = _as_json_schema(schema["items"])
    if "properties" in schema:
        result["properties"] = {k: _as_json_schema(v) for k, v in schema["properties"].items()}
    return result


def _loosely(text: str) -> str:
    return re.sub(r"[-_ ,./*^]", "", text.lower()).replace("'", '"')


def _matches(value: Any, accepted: Any) -> bool:
    if isinstance(accepted, dict):
        return (
            isinstance(value, dict)
            and value.keys() <= accepted.keys()
            and all(
                any(_matches(value[key], each) for each in choices)
                if key in value
                else _LEFT_OUT in choices
                for key, choices in accepted.items()
            )
        )
    if isinstance(accepted, list):
        is_alike = isinstance(value, list) and len(value) == len(accepted)
        return is_alike and all(map(_matches, value, accepted))
    if isinstance(accepted, str):
        return isinstance(value, str) and _loosely(value) == _loosely(accepted)
    return value == accepted and isinstance(value, bool) == isinstance(accepted, bool)


def _is_call(call: Call, expected: dict[str, Any]) -> bool:
    name, arguments = call
    return name in expected and _matches(arguments, expected[name])


def makes_calls(expected: list[dict[str, Any]], outcome: Outcome) -> bool:
    """Exactly these, in any order."""
    if len(outcome.calls) != len(expected):
        return False
    fits = [[at for at, e in enumerate(expected) if _is_call(call, e)] for call in outcome.calls]
    return any(len(set(order)) == len(order) for order in itertools.product(*fits))


def _rows(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def questions(data: Path, count: int, *, tuning: bool) -> list[Question]:
    """`count` of each group. Tuning draws on the even rows, and the report on the odd ones."""
    drawn = []
    for group, stem in GROUPS.items():
        name = f"BFCL_v4_{stem}.json"
        rows = _rows(data / name)[0 if tuning else 1 :: 2]
        random.Random(0).shuffle(rows)
        answers = [] if group == "irrelevance" else _rows(data / "possible_answer" / name)
        expected = {answer["id"]: answer["ground_truth"] for answer in answers}
        for row in rows[:count]:
            functions = [
                f | {"parameters": _as_json_schema(f["parameters"])} for f in row["function"]
            ]
            tools = [{"type": "function", "function": function} for function in functions]
            is_right = partial(makes_calls, expected[row["id"]] if answers else [])
            drawn.append(Question(row["id"], group, row["question"][0], tools, is_right))
    return drawn
