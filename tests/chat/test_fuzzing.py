"""Any pattern or schema, however malformed, soon ends in a result or an `OptionError`."""

import copy
import json
import random
import sys
import time
from contextlib import suppress

import pytest

from llamarunner import OptionError
from llamarunner._options import validate
from llamarunner._options.schemas.document import _FORMS
from llamarunner._options.schemas.formats import FORMATS
from llamarunner._options.schemas.python_formats import _PATTERNS
from llamarunner._options.schemas.written import WRITTEN

from .schemas import SCHEMAS
from .test_patterns import random_pattern
from .test_schemas import random_schema

pytestmark = pytest.mark.filterwarnings("ignore:.*it is skipped, as the schema is not strict")

MOST_SECONDS = 3  # of CPU time. The budget is meant to stop the work within about one
PIECES = r"""( ) (?: (?= (?! (?<= (?<! (?<n> (?P<n> (?P=n) (?i) (?i: (?-i: (?ms) (?# (?> [ [^ ] - |
^ $ . * + ? {0} {2} {,} {0,4096} {999} {19999} {99999999999999} {3,2} { } \ \b \B \d \D \w \W \s \S
\A \Z \1 \0 \777 \cA \x \xff \u{110000} \ud800 \udfff \ud83e\udd99 \UFFFFFFFF \p{L} \P{Lu} \pN \p{
\p{Any} () (|) (?:) [] [^] a-z \0-\uffff a ß İ 🦙 ٣ {٣} {²}""".split()  # noqa: SIM905
NUMBERS = [
    0,
    -1,
    1,
    2,
    7,
    0.5,
    -0.0,
    1e-7,
    5e-324,
    1e-300,
    1e15,
    1e22,
    1e308,
    -1.7976931348623157e308,
]
NUMBERS += [255, 4097, 10**6 + 3, 2**31, 2**53 + 1, 2**63 - 1, -(2**63), 2**64, 0.1 + 0.2]
MOMENTS = """now 0001-01-01 9999-12-31 2024-02-29 0001-01-01T00:00:00+23:59 9999-12-31T23:59:59.9Z
9999-12-31T23:59:59-12:00 00:00:00 23:59:59.999999 00:00:00+14:00 P999999999D -P999999999D PT0.5S
P1Y""".split()  # noqa: SIM905
REFERENCES = "# #/ #/$defs/a #/properties/a #/items #/allOf/0 #/not #/enum/٣ #a a //[ %ff".split()  # noqa: SIM905
NAMES = sorted({*FORMATS, *_PATTERNS, *WRITTEN, "decimal", "amount", "whole-number"})
KEYWORDS = [*_FORMS, "$id", "id", "$anchor", "$schema", "$defs", "title", "$kinds", "$unmatched"]


def a_pattern(rng):
    pieces = list(random_pattern(rng, ["a", ".", r"\w", "[^b]"])) if rng.random() < 0.5 else []
    for _ in range(rng.randint(1, 6)):
        at = rng.randint(0, len(pieces))
        span = "".join(pieces[at : at + rng.choice([0, 0, 1, 5])])
        piece, times = rng.choice(PIECES), rng.choice([2, 5, 30, 900])
        ways = [piece, piece, span + piece, (span + piece) * times, f"({span}){piece}"]
        ways.append(rng.choice(PIECES[:7]) * times + span + f"){piece}" * times)
        pieces[at : at + len(span)] = [rng.choice(ways)[:9000]]
    return "".join(pieces)


def a_value(rng, key, parts):
    """Mostly of the keyword's own kind, so that the schema gets past the check of its form."""
    expected = _FORMS[key].expected if key in _FORMS and rng.random() < 0.9 else None
    part, number = copy.deepcopy(rng.choice(parts)), rng.choice(NUMBERS)
    if expected == "a string":
        pools = {"$ref": REFERENCES, "format": NAMES, "pattern": [a_pattern(rng)]}
        return rng.choice(pools.get(key, MOMENTS))
    if expected and ("number" in expected or "count" in expected):
        return number
    several = [part, number if key == "enum" else {}] * rng.choice([1, 1, 40])
    fitting = {"a schema": part, "a list": several, "a dictionary": {"a": part, a_pattern(rng): {}}}
    others = [None, True, number, "", "string", rng.choice(REFERENCES), [], ["a"], {}, [[]]]
    return fitting.get(expected, rng.choice([*others, *fitting.values()]))


def dictionaries_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from dictionaries_in(each)


def a_schema(rng):
    formatted = {"type": rng.choice(["string", "number"]), "format": rng.choice(NAMES)}
    start = rng.choice([rng.choice(list(SCHEMAS.values())), random_schema(rng), formatted])
    schema = json.loads(json.dumps(start))
    limits = [key for key in KEYWORDS if key.endswith(("imum", "Of", "Digits", "Places", "Length"))]
    for _ in range(rng.randint(1, 4)):
        parts, key = list(dictionaries_in(schema)), rng.choice(rng.choice([KEYWORDS, limits]))
        rng.choice(parts)[key] = a_value(rng, key, parts)
    return schema


def with_a_pattern(rng):
    pattern = a_pattern(rng)
    if rng.random() < 0.5:
        return {"regex": pattern}
    inner = {"pattern": pattern}
    return {"jsonSchema": rng.choice([inner, {"type": "string", "not": inner}])}


def with_a_schema(rng):
    schema, strict = a_schema(rng), rng.random() < 0.5
    if rng.random() < 0.2:
        parameters = {"properties": {"a": schema}}
        return {"tools": [{"function": {"name": "f", "parameters": parameters, "strict": strict}}]}
    layout = rng.choice(["fixed", "free"])
    return {"jsonSchema": schema, "jsonLayout": layout, "strictSchema": strict}


def is_accepted(options):
    start, accepted = time.thread_time(), None
    with suppress(OptionError):
        messages = [{"role": "user", "content": "Hi"}]
        accepted = validate("createChatStream", {"messages": messages} | options)
    assert time.thread_time() - start < MOST_SECONDS
    return bool(accepted)


@pytest.mark.parametrize("draw", [with_a_pattern, with_a_schema])
@pytest.mark.parametrize("count", [60, pytest.param(3000, marks=pytest.mark.heavy)])
def test_mutations(draw, count):
    accepted = sum(is_accepted(draw(random.Random(seed))) for seed in range(count))
    assert count * 0.05 < accepted < count * 0.95


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"jsonSchema": {"maximum": -sys.float_info.max}}, False),
        ({"jsonSchema": {"exclusiveMinimum": sys.float_info.max}}, False),
        ({"jsonSchema": {"type": "string", "format": "decimal", "maxDigits": 2**31}}, True),
        ({"jsonSchema": {"type": "string", "not": {"pattern": "(aaaaa){999}"}}}, False),
        ({"jsonSchema": {"type": "string", "not": {"pattern": r".{2}\w{999}"}}}, False),
        ({"jsonSchema": {"type": "string", "format": "whole-number", "multipleOf": 0.5}}, True),
        ({"regex": r"\b(?=[^b]?|.+.{0,4096})\w"}, False),
    ],
)
def test_findings(options, expected):
    assert is_accepted(options) == expected
