"""Schemas that must be accepted, as people write them."""

import dataclasses
import datetime
import decimal
import enum
import ipaddress
import uuid
from typing import Annotated, Literal

import msgspec
import pydantic
from pydantic import BaseModel, Field

from tests.support.tiny_models import EOS, FIRST_BYTE

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def sampling(seed):
    """Nearly uniform over all bytes, with a pull towards what ends a value."""
    pull = {FIRST_BYTE + ord(c): bias for c, bias in zip('"]}\\,', (4, 3, 3, 3, 2), strict=True)}
    biases = [{"token": token, "bias": bias} for token, bias in (pull | {EOS: 1.5}).items()]
    return [
        {"type": "temperature", "temp": 50},
        {"type": "logit-bias", "logitBias": biases},
        {"type": "dist", "seed": seed},
    ]


def record(properties, **more):
    return {"type": "object", "properties": properties, "required": list(properties)} | more


def text(pattern, **more):
    return {"type": "string", "pattern": pattern} | more


def array(items, **more):
    return {"type": "array", "items": items} | more


FORMATS = "date time date-time duration email hostname ipv4 ipv6 uri uuid uuid4 idn-email"
FORMATS += " uri-reference iri uri-template json-pointer relative-json-pointer"
SCHEMAS = {
    "anything": {},
    "null": {"type": "null"},
    "several types": {"type": ["boolean", "integer", "string"], "maxLength": 2, "minimum": 7},
    "integer": INTEGER,
    "small integer": INTEGER | {"minimum": -12, "maximum": 105},
    "integer floor": INTEGER | {"minimum": 105},
    "negative integer": INTEGER | {"exclusiveMaximum": -20},
    "both kinds of bound": INTEGER | {"minimum": 1, "exclusiveMinimum": 7.5, "maximum": 9},
    "multiple in range": INTEGER | {"multipleOf": 7, "minimum": -30, "maximum": 100},
    "multiple": {"type": "number", "multipleOf": 25, "minimum": 30},
    "number": {"type": "number"},
    "unit interval": {"type": "number", "minimum": 0, "maximum": 1},
    "open interval": {"type": "number", "exclusiveMinimum": -0.25, "exclusiveMaximum": 0.1},
    "tiny interval": {"type": "number", "minimum": 1e-30, "maximum": 2.5e-30},
    "vast numbers": {"type": "number", "exclusiveMinimum": 1e22},
    "string": STRING,
    "short string": STRING | {"minLength": 2, "maxLength": 4},
    "long limit": STRING | {"maxLength": 100_000},
    "digits": text(r"^\d+$"),
    "classes": text(r"^\w{2}\s\S\W\D[^\d\s]$"),
    "dot": text(r"^.{3}$"),
    "negated": text(r"^[^a-z]{1,4}$"),
    "needs escapes": text(r'^"\\\n[\x01]é🦙$'),
    "unanchored": text(r"\d"),
    "half anchored": text(r"^x|\w$|(^z$)"),
    "named group": text(r"^(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])?$"),
    "pattern and length": text(r"^[a-z][a-z0-9_]*$", minLength=3, maxLength=6),
    "slug": text(r"^[a-z]+(-[a-z]+)*$", minLength=5, maxLength=30),
    "empty repeats": text(r"^(a*)*(b?){2,5}$"),
    **{name: STRING | {"format": name} for name in FORMATS.split()},
    "enum": {"enum": ['a"b\\', "é\n", 1.5, None, [1, {"k": True}], "<|im_end|>"]},
    "enum with siblings": {"enum": ["a", "bbb", 1, 9], "type": "string", "minLength": 2},
    "large enum": {"enum": [f"item {n}" for n in range(3000)]},
    "const": {"const": {"a": [1, 2]}},
    "array": array(INTEGER, minItems=1, maxItems=3),
    "empty array": array(False),
    "tuple": {"type": "array", "prefixItems": [INTEGER, STRING], "minItems": 3},
    "tuple and rest": array({"type": "null"}, prefixItems=[INTEGER], maxItems=3),
    "set": array({"enum": list("abcd")}, uniqueItems=True, minItems=2, maxItems=3),
    "optional": {"properties": {"a": INTEGER, "b": STRING, "c": INTEGER}, "required": ["b"]},
    "all optional": {"type": "object", "properties": {"a": INTEGER, "b": False, "c": True}},
    "only required": {"required": ["a"], "additionalProperties": INTEGER},
    "awkward names": record({"": INTEGER, "root": STRING, 'a"b': INTEGER, "a b": {}, "a-b": {}}),
    "mapping": {"type": "object", "additionalProperties": INTEGER, "minProperties": 1},
    "key pattern": {"patternProperties": {"^x_[a-z]$": INTEGER}, "additionalProperties": False},
    "key names": {"type": "object", "propertyNames": {"maxLength": 1}, "maxProperties": 2},
    "reference with siblings": {"$defs": {"a/b": INTEGER}, "$ref": "#/$defs/a~1b", "maximum": -5},
    "recursive": record({"children": array({"$ref": "#"}, maxItems=2)}),
    "allOf": {"allOf": [record({"a": {"minimum": 3}}), record({"a": INTEGER, "b": STRING})]},
    "anyOf with siblings": {"anyOf": [{"maximum": -3}, {"minimum": 90}]} | INTEGER,
    "oneOf types": {"oneOf": [INTEGER, STRING, array(INTEGER)]},
    "oneOf ranges": INTEGER | {"oneOf": [{"maximum": 3}, {"exclusiveMinimum": 3}]},
    "oneOf keys": {"oneOf": [record({"a": INTEGER}), record({"b": INTEGER})]},
    "oneOf overlap": {"oneOf": [INTEGER, {"type": "number", "minimum": -3, "maximum": 30}]},
    "oneOf required": {
        "properties": {"a": INTEGER, "b": INTEGER},
        "oneOf": [{"required": ["a"]}, {"required": ["b"]}],
    },
    "not": {
        "type": ["string", "integer"],
        "not": {"enum": ["", "a", 0, 1]},
        "maxLength": 1,
        "maximum": 2,
    },
    "if": record(
        {"a": {"enum": [1, 2]}, "b": {}},
        **{
            "if": record({"a": {"const": 1}}),
            "then": record({"b": INTEGER}),
            "else": record({"b": STRING}),
        },
    ),
    "dependencies": {
        "properties": dict.fromkeys("abc", INTEGER),
        "dependentRequired": {"c": ["a"]},
        "dependentSchemas": {"a": {"required": ["b"]}},
    },
    "counted properties": {
        "properties": dict.fromkeys("abcd", INTEGER),
        "minProperties": 2,
        "maxProperties": 3,
    },
    "few keys": {
        "patternProperties": {"^[ab]$": INTEGER},
        "additionalProperties": False,
        "minProperties": 2,
    },
    "patterns beside properties": record(
        {"ab": {}}, patternProperties={"^a": INTEGER, "b$": {"minimum": 3}}
    ),
    "unique letters": array(text("^[abé]$"), uniqueItems=True, minItems=3),
    "unique integers": array(INTEGER | {"minimum": 0, "maximum": 3}, uniqueItems=True, minItems=3),
    "unique records": array(record({"a": {"type": "boolean"}}), uniqueItems=True, minItems=2),
    "contains": array(INTEGER, contains={"const": 7}, maxItems=3),
    "halves": {"multipleOf": 0.5, "minimum": -3, "maximum": 40},
    "sevens": INTEGER | {"multipleOf": 7},
    "anchor": {
        "$defs": {"n": INTEGER | {"$anchor": "n"}, "s": STRING | {"$id": "s.json"}},
        "prefixItems": [{"$ref": "#n"}, {"$ref": "s.json"}],
    },
    "two patterns": {"allOf": [text("^[ab]+$"), text("a.b")], "maxLength": 4},
    "lookaheads": text(r"^(?!\.)(?!.*\.\.)(?=.*b)[ab.]{1,5}$"),
    "enum and pattern": {
        "enum": ["ab", "b", {"a": 1}, {"a": "x"}],
        "pattern": "a",
        "properties": {"a": INTEGER},
    },
    "oneOf constants": {"oneOf": [{"const": n, "title": f"n{n}"} for n in range(300)]},
}


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    weight: float = Field(gt=0, lt=100)


class Owner(BaseModel):
    name: str = Field(min_length=1, max_length=8, pattern=r"^[A-Z]\w*$")
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    friend: "Owner | None" = None


class Standard(BaseModel):
    when: datetime.datetime
    day: datetime.date
    span: datetime.timedelta
    key: uuid.UUID
    address: ipaddress.IPv4Address


class Collections(BaseModel):
    colours: set[Colour]
    words: set[str]
    counts: dict[Colour, pydantic.NonNegativeInt]
    pair: tuple[bool, float]


class Price(BaseModel):
    amount: decimal.Decimal


@dataclasses.dataclass
class Point:
    x: int
    colour: Colour
    label: str | None = None


@pydantic.dataclasses.dataclass
class Checked:
    share: float = Field(ge=0, le=1)


class Leaf(msgspec.Struct, tag=True):
    value: Annotated[int, msgspec.Meta(ge=0, lt=50)]


class Fork(msgspec.Struct, tag=True):
    left: "Leaf | Fork | None"


CLASSES = [Owner, Standard, Collections, Point, Checked, Fork]
