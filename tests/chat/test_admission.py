"""A constraint never changes what the model meant to say: what is valid comes through as it is."""

import json
import random

import hypothesis
import jsonschema
import pytest
from hypothesis_jsonschema import from_schema

from .schemas import INTEGER, SCHEMAS, STRING, array, record, text
from .scripted import Family

ZOD_EMAIL = r"^(?!\.)(?!.*\.\.)[\w'+\-\.]*[\w+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"


async def admits(stage, schema, written, **options):
    options |= {"jsonSchema": schema, "maxGeneratedTokens": len(written.encode()) + 1}
    result, _ = await stage.play(Family(), written, **options)
    return (result.text, result.last.finishReason) == (written, "eos")


def formatted(name, **more):
    return STRING | {"format": name} | more


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (
            formatted("email", maxLength=20),
            ["john.doe@example.com", "John@Example.com", '"a b"@[127.0.0.1]', "o'n+x@localhost"],
            ["john.doe@examples.com", "a..b@c.d", "a@-b.c", "a"],
        ),
        (
            formatted("uri"),
            ["http://localhost:8080/a#b", "urn:isbn:0451450523", "https://u:p@[::1]/%C3?q=a/b"],
            ["/a/b", "http://a b", "http://a/%zz"],
        ),
        (formatted("uri-reference"), ["../a?b", "#c", "//host", ""], ["a b", "1:b"]),
        (formatted("hostname"), ["localhost", "A-1.b"], ["a_b", "-a", "a" * 64]),
        (formatted("ipv6"), ["::", "fe80::1", "::ffff:1.2.3.4"], ["1::2::3", "1:2:3:4:5:6:7"]),
        (
            formatted("date-time"),
            ["0999-12-31t23:59:59.123456789z"],
            ["2024-01-01T10:00:00", "2016-12-31T23:59:60Z"],
        ),
        (formatted("duration"), ["P1Y2M3DT4H", "P2W"], ["P", "PT", "P1H"]),
        (formatted("json-pointer"), ["", "/a~1b/é"], ["a", "/~2"]),
        (formatted("uri-template"), ["/users{/id}{?a,b*}"], ["/{a", "{}"]),
        (text(ZOD_EMAIL), ["a.b@c.de"], [".a@c.de", "a..b@c.de"]),
        (text(r"^\p{Lu}\D+$"), ["Été"], ["été", "É1"]),
        (
            text("^[a-z]+(-[a-z]+)*$", minLength=4, maxLength=9),
            ["abcdefg-h", "a-b-c"],
            ["a-b", "abcdefgh-i"],
        ),
        (record({}), [{}], [{"a": 1}]),
        ({"multipleOf": 0.01, "maximum": 20}, [19.99, 0.3, 7], [0.001, 20.01]),
        (array(STRING, uniqueItems=True), [["b", "a", "ab", ""]], [["a", "b", "a"]]),
        (array({"enum": list("abc")}, uniqueItems=True), [["c", "a"]], [["c", "c"]]),
        (
            record({"a": INTEGER}, additionalProperties=STRING),
            [{"a": 1, "ab": "x"}],
            [{"a": 1, "b": 2}],
        ),
        (record({"a": INTEGER, "b": INTEGER}), [], [{"b": 1, "a": 1}, {"a": 1, "b": 1, "c": 1}]),
    ],
)
async def test_the_fixed_layout(stage, schema, valid, invalid):
    for value in (*valid, *invalid):
        written = json.dumps(value, ensure_ascii=False)
        assert await admits(stage, schema, written) == (value in valid), value


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (
            record({"a": INTEGER, "é": {"const": "x"}}),
            [' {\n  "\\u00e9" : "\\u0078",\r\n\t"z":[], "a":1.0 }\n'],
            ['{"a": 1, "é": "x", "a": 1}', '{"a": 1, "é": "x", "z": 1, "\\u007a": 1}', '{"a": 1}'],
        ),
        (formatted("date-time"), ['"2016-12-31T23:59:60Z"'], ['"2016-12-31T22:59:60Z"']),
        ({"properties": {"a": False}}, ["7", '"a"', '{"b": 1}'], ['{"a": 1}']),
        (
            {"uniqueItems": True},
            ['[1, true, "1", [1]]'],
            ["[1, 1.0]", '[{"a": 1, "b": 2}, {"b": 2, "a": 1}]'],
        ),
        ({"type": "number", "minimum": 0, "maximum": 1}, ["1e-07", "2.5E-3"], ["1e1", "-1e-07"]),
    ],
)
async def test_the_free_layout(stage, schema, valid, invalid):
    for written in (*valid, *invalid):
        assert await admits(stage, schema, written, jsonLayout="free") == (written in valid), (
            written
        )


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [(r"(.)\1", "has a backreference"), (r"(?<!a.{30})$", "is too large or too intricate")],
)
async def test_a_schema_that_is_not_strict_is_enforced_as_far_as_it_can_be(stage, pattern, reason):
    schema = record({"a": text(pattern), "n": INTEGER | {"maximum": 5}})
    with pytest.warns(UserWarning, match=f"jsonSchema.properties.a.pattern: {reason}"):
        result, _ = await stage.play(
            Family(), '{"a": "xx", "n": 42}', jsonSchema=schema, strictSchema=False
        )
    assert result.text == '{"a": "xx", "n": 4}'


def instances(schema, count):
    found = []

    @hypothesis.settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(from_schema(schema))
    def collect(value):
        found.append(value)

    collect()
    # It knows only the keywords of draft 7.
    return list(filter(jsonschema.Draft202012Validator(schema).is_valid, found))


def is_in_reach(value):
    """Leaves out what docs/structured-output.md lists as valid but never written."""
    if isinstance(value, dict | list):
        return all(
            map(is_in_reach, [*value, *value.values()] if isinstance(value, dict) else value)
        )
    if isinstance(value, int | float):
        return abs(value) < 10**18 and repr(value) != "-0.0"
    return True


# The generator cannot follow recursion or anchors, and reads classes and formats its own way.
GENERATED = [
    name
    for name, schema in SCHEMAS.items()
    if not any(
        word in str(schema) for word in ("\\\\", "format", "$anchor", "'#'", "(?", "dependent")
    )
]


@pytest.mark.parametrize("count", [3, pytest.param(40, marks=pytest.mark.heavy)])
@pytest.mark.parametrize("name", GENERATED)
async def test_valid_instances_are_admitted(stage, name, count):
    rng, schema = random.Random(name), SCHEMAS[name]
    for value in filter(is_in_reach, instances(schema, count)):
        written = json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 2]))
        if len(written.encode()) < 2000:
            assert await admits(stage, schema, written, jsonLayout="free"), written
