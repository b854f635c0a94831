"""Output that finishes satisfies its schema. A schema that cannot be enforced is refused."""

import json
import random
import re

import jsonschema
import msgspec
import pydantic
import pytest

from llamarunner import OptionError
from llamarunner._options import validate
from tests.support.running import generate_together

from .schemas import CLASSES, INTEGER, SCHEMAS, STRING, Price, array, record, sampling, text
from .scripted import Family


async def samples(runner, schema, count=12, **more):
    options = {"prompt": "a", "jsonSchema": schema, "maxGeneratedTokens": 400} | more
    streams = [options | {"samplers": sampling(seed)} for seed in range(count)]
    results = await generate_together(runner, streams)
    return [result.text for result in results if result.last.finishReason == "eos"]


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def check(output, schema):
    checker = jsonschema.Draft202012Validator.FORMAT_CHECKER
    validator = jsonschema.Draft202012Validator(schema, format_checker=checker)
    validator.validate(json.loads(output, object_pairs_hook=without_repeats))
    msgspec.json.decode(output)  # refuses half of a surrogate pair, and a float out of range


@pytest.mark.parametrize("schema", SCHEMAS.values(), ids=SCHEMAS)
async def test_sampled_output_is_valid(start, schema):
    outputs = await samples(await start(nSeqMax=12), schema)
    assert len(outputs) >= 6
    for output in outputs:
        check(output, schema)


@pytest.mark.parametrize("cls", CLASSES)
async def test_sampled_output_loads_into_its_class(start, cls):
    outputs = await samples(await start(nSeqMax=12), cls)
    assert len(outputs) >= 6
    for output in outputs:
        if issubclass(cls, msgspec.Struct):
            assert isinstance(msgspec.json.decode(output, type=cls), cls)
        else:
            assert isinstance(pydantic.TypeAdapter(cls).validate_json(output), cls)


def random_schema(rng, depth=0):
    def inner():
        return random_schema(rng, depth + 1)

    def number():
        return rng.choice([rng.randint(-12, 120), round(rng.uniform(-3, 30), rng.randint(0, 3))])

    patterns = [r"^\d+$", r"^(ab|c)*$", r"^a?[^b]{1,2}(x+y)*", r"^(a|bcd)(e{2})+$", "q"]
    makers = {
        "type": lambda: rng.sample(["integer", "number", "string", "array", "object", "null"], 2),
        "enum": lambda: rng.sample([0, 1, 1.0, True, 2.5, "a", "abc", None, [], {"a": 1}], 4),
        "pattern": lambda: rng.choice(patterns),
        "multipleOf": lambda: rng.choice([2, 3, 10, 0.5]),
        "required": lambda: rng.sample("abc", rng.randint(0, 2)),
        "uniqueItems": lambda: True,
    }
    makers |= dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], number)
    for unit in ("Length", "Items", "Properties"):
        makers |= {f"min{unit}": lambda: rng.randint(0, 3), f"max{unit}": lambda: rng.randint(0, 7)}
    if depth < 2:
        lists = ["anyOf", "oneOf", "allOf", "prefixItems"]
        makers |= dict.fromkeys(lists, lambda: [inner(), inner()])
        makers |= dict.fromkeys(["items", "additionalProperties", "propertyNames"], inner)
        makers |= dict.fromkeys(["not", "if", "then", "else", "contains"], inner)
        makers["dependentRequired"] = lambda: {rng.choice("abc"): rng.sample("abc", 1)}
        makers["properties"] = lambda: {name: inner() for name in rng.sample("abc", 2)}
        makers["patternProperties"] = lambda: {rng.choice(patterns): inner()}
    if depth and rng.random() < 0.1:
        return rng.random() < 0.5
    return {key: makers[key]() for key in rng.sample(list(makers), rng.randint(1, 5))}


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 3000), marks=pytest.mark.heavy)]
)
async def test_random_schemas_are_enforced_or_refused(start, seeds):
    runner = await start(nSeqMax=4)
    checked = stuck = 0
    for seed in seeds:
        schema = random_schema(random.Random(seed))
        layout = "free" if seed % 3 == 0 else "fixed"
        try:
            validate(
                "createGenerationStream",
                {"prompt": "a", "jsonSchema": schema, "jsonLayout": layout},
            )
        except OptionError:
            continue
        try:
            outputs = await samples(runner, schema, 4, jsonLayout=layout)
        except OptionError:
            # These can run out of new values, which is an error and never a wrong answer.
            assert re.search("uniqueItems|minProperties", str(schema)), schema
            stuck += 1
            continue
        for output in outputs:
            check(output, schema)
            checked += 1
    assert checked > len(seeds)
    assert stuck <= len(seeds) // 500


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (
            {"type": "number", "minimum": -1.25, "exclusiveMaximum": 20.5},
            "-1.25 -1 -0.5 0 0.001 9.99 20 20.4999",
            "-1.251 -1.3 -2 20.5 20.50 21 01 1. 1e9",
        ),
        (INTEGER | {"minimum": 105, "maximum": 12034}, "105 999 1000 12034", "104 12035 0105 1.5"),
        (INTEGER | {"multipleOf": 5, "minimum": -12}, "-10 0 5 15 1234565", "-15 12 05"),
        (STRING | {"format": "date"}, '"2024-02-29" "1999-12-31"', '"2023-02-29" "2024-04-31"'),
        (STRING | {"maxLength": 2}, r'"é🦙" "\n\u00e9" "\ud83e\udd99"', r'"abc" "\ud83e"'),
        (STRING | {"maxLength": 2345}, f'"{"a" * 2345}"', f'"{"a" * 2346}"'),
        (text(r"^(?<js>a)|b"), '"ax" "xbx"', '"xa"'),
    ],
    ids=["float", "integer", "multiple", "date", "characters", "long", "unanchored"],
)
async def test_the_edges_are_exact(stage, schema, valid, invalid):
    for value in (*valid.split(), *invalid.split()):
        budget = len(value.encode()) + 1
        result, _ = await stage.play(Family(), value, jsonSchema=schema, maxGeneratedTokens=budget)
        is_whole = (result.text, result.last.finishReason) == (value, "eos")
        assert is_whole == (value in valid.split()), value


async def test_the_layout_is_that_of_json_dumps_in_the_schemas_order(stage):
    script = json.dumps({"b": [1, 2], "a": {"k": None}, "c": 'x", "y'})
    schema = {"properties": {"b": array(INTEGER), "skipped": {}, "a": {}, "c": STRING}}
    result, _ = await stage.play(Family(), script, jsonSchema=schema | {"required": ["a"]})
    assert result.text == script
    result, _ = await stage.play(Family(), '{"amount": "1.5"}', jsonSchema=Price)
    assert result.text == '{"amount": "1.5"}'


def chain(length, link):
    definitions = {f"d{n}": link({"$ref": f"#/$defs/d{n + 1}"}) for n in range(length)}
    return {"$defs": definitions | {f"d{length}": INTEGER}, "$ref": "#/$defs/d0"}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (record({"a": {"not": {"multipleOf": 2}}}), "properties.a.not.multipleOf: cannot be"),
        ({"unevaluatedItems": False}, "jsonSchema.unevaluatedItems: cannot be enforced"),
        (record({str(n): STRING | {"minLength": 10**6 + n} for n in range(9)}), "too large"),
        ({"multipleOf": 1_000_003}, "too large or too intricate"),
        (text(r"^a(?=b\b)\w$"), "jsonSchema.pattern: has a lookaround that looks both ways"),
        (text(r"\p{Script=Greek}"), "has this kind of \\p"),
        (text(r"(a)\1"), "has a backreference"),
        (text("(?x)[^a]"), "has this kind of flag"),
        (text("^a[]"), "no value satisfies it"),
        (text("(a"), "pattern: cannot be read: missing )"),
        (text("(" * 2000 + ")" * 2000), "pattern: cannot be read"),
        (text("^abc$", maxLength=2), "no value satisfies it"),
        ({"type": "str"}, "jsonSchema.type: expected one of object, array"),
        (record({"a": "string"}), "jsonSchema.properties.a: expected a schema"),
        ({"minLength": -1}, "minLength: expected a count"),
        ({"$ref": "other.json#/a"}, "points to nothing in this schema"),
        (record({"a": INTEGER | {"minimum": 2, "maximum": 1}}), "properties.a: no value satisfies"),
        ({"enum": []}, "jsonSchema: no value satisfies it"),
        (chain(100, array), "is nested more than 64 deep"),
        (chain(40, lambda inner: {"anyOf": [inner, dict(inner)]}), "too large or too intricate"),
        ({"allOf": [{"required": [str(n)]} for n in range(20_000)]}, "more than 128 schemas"),
        ({"const": [[0] * 90_000], "anyOf": [{"minimum": n} for n in range(3000)]}, "too large"),
        (int, "int has no JSON Schema"),
    ],
)
def test_refusals_name_the_place_and_the_reason(schema, message):
    with pytest.raises(OptionError, match=re.escape(message)):
        validate("createGenerationStream", {"prompt": "a", "jsonSchema": schema})


@pytest.mark.filterwarnings("ignore:tools.*no value satisfies it")
def test_canonical_options_pass_again_unchanged():
    for schema in (*SCHEMAS.values(), *CLASSES):
        tools = [{"function": {"name": "f", "parameters": schema}}]
        for more in ({"jsonSchema": schema}, {"tools": tools}):
            options = {"messages": [{"role": "user", "content": "Hi"}]} | more
            once = validate("createChatStream", options)
            assert validate("createChatStream", json.loads(json.dumps(once))) == once
    assert not any("$compiled" in schema for schema in SCHEMAS.values())


async def test_a_caller_cannot_supply_the_compiled_grammar(start):
    forged = {"const": 1, "$compiled": '{"layout": "choice", "values": [[{"words": ["x"]}]]}'}
    assert await samples(await start(), forged, 1) == ["1"]
