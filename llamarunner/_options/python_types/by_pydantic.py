"""Pydantic's schema for a type, narrowed to what pydantic reads."""

import enum
import functools
import itertools
import json
import operator
import re
from collections.abc import Callable, Sequence
from datetime import date, time, timedelta
from typing import Any

import msgspec
import pydantic
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit, SchemaValidator, core_schema, to_jsonable_python

from ..schemas.shape import FORMAT_BOUNDS
from .keywords import (
    AS_TEXT,
    BOUNDS,
    NUMBER_KEYWORDS,
    SCALARS,
    Schema,
    base64_length,
    clock_format,
    decimal,
    number_keywords,
    with_pattern,
)

# One of pydantic's own descriptions of a validator. Their kinds vary with its version.
Core = Any
_MOST_FLAGS = 6
_TEMPORAL = date | time | timedelta
# By a validator's name, as pydantic's formats for these are the standard's, which allow more.
_FORMAT_OF_FUNCTION = {
    "EmailStr._validate": "email-address",
    "PaymentCardNumber.validate": "payment-card",
    "pattern_either_validator": "python-regex",
    "pattern_str_validator": "python-regex",
    "pattern_bytes_validator": "python-regex",
}


class _UnreadableError(TypeError):
    pass


def _function(core: Core) -> Any:
    function = core.get("function")
    return function.get("function") if isinstance(function, dict) else None


def _temporal(core: Core, name: str) -> Schema:
    zone = core.get("tz_constraint")
    if name in ("time", "date-time"):
        name = clock_format(name, has_offset=None if zone is None else zone != "naive")
    bounds = {word: msgspec.to_builtins(core[word]) for word in BOUNDS if word in core}
    if "now_op" in core:
        bounds.setdefault("lt" if core["now_op"] == "past" else "gt", "now")
    keywords = {key: bounds[word] for key, word in FORMAT_BOUNDS.items() if word in bounds}
    return {"type": "string", "format": name} | keywords


def _url(core: Core, name: str) -> Schema:
    schema: Schema = {"type": "string", "format": name}
    schemes = "|".join(map(re.escape, core.get("allowed_schemes") or ()))
    of_hosts = ("host_required", "default_host", "default_port")
    needs_host = name == "multi-host-uri" or any(map(core.get, of_hosts))
    if schemes or needs_host:
        schema["pattern"] = f"^({schemes or '(?!file:)[^:]+'}):" + "//[^/]" * needs_host
    if core.get("max_length"):
        schema["maxLength"] = core["max_length"]
    return schema


def _innermost(core: Core) -> Core:
    return _innermost(core["schema"]) if "schema" in core else core


def _of_normal_length(core: Core, schema: Schema) -> Schema:
    """A `Field` limits a URL's length once it is normalized, so it must grow or shrink little."""
    limits, url = getattr(_function(core), "keywords", {}), _innermost(core)
    if "max_length" in limits:
        added = "".join(f":{url[key]}" for key in url if key.startswith("default_"))
        schema = schema | {"maxLength": max(limits["max_length"] - len(added or "/"), 0)}
        return with_pattern(schema, r"^(?![^/]*//[^/]*[;=\[])[!-&(-~]*$")  # nothing to escape
    if "min_length" in limits:  # no default port, dots as a segment or host that is rewritten
        dropped = r"[^/]*//[^/]*(:(21|80|443)\b|\[)|.*/(\.|%2[eE])|file://(l|//)"
        return with_pattern(schema, f"^(?!{dropped})")
    return schema


def _base64(core: Core, schema: Schema) -> Schema:
    core = _innermost(core)
    name = f"{schema['format']}-{'text' if core['type'] == 'str' else 'bytes'}"
    length = base64_length(schema.pop("minLength", None), schema.pop("maxLength", None))
    return schema | {"format": name} | length


def _bare(core: Core) -> Core:
    return {key: core[key] for key in core.keys() - {"ref", "metadata"}}


def _is_read(validator: SchemaValidator, value: object) -> bool:
    try:
        validator.validate_json(json.dumps(value))
    except ValueError:
        return False
    return True


def _readable(core: Core, schema: Schema) -> Schema:
    """Pydantic lists values that it cannot read from JSON, such as a tuple's or a date's."""
    values = schema["enum"] if "enum" in schema else [schema["const"]]
    is_flag = issubclass(core.get("cls", object), enum.Flag)
    if is_flag and len(values) <= _MOST_FLAGS:
        subsets = (itertools.combinations(values, n) for n in range(len(values) + 1))
        unions = (functools.reduce(operator.or_, each, 0) for each in itertools.chain(*subsets))
        values = sorted(set(unions))
    validator = SchemaValidator(_bare(core))

    if not (kept := [each for each in values if _is_read(validator, each)]):
        raise _UnreadableError(f"pydantic reads none of the values {values!r:.100} from JSON")
    return schema | {"enum": kept} if "enum" in schema else schema


def _at_path(path: list[str | int], schema: Schema, *, is_required: bool) -> Schema:
    for step in reversed(path):
        if isinstance(step, str):
            required = [step] * is_required
            schema = {"type": "object", "properties": {step: schema}, "required": required}
        else:
            items = [*[{}] * max(step, 0), schema]
            schema = {"type": "array", "prefixItems": items, "minItems": len(items)}
    return schema


def _with_alias_paths(core: Core, schema: Schema) -> Schema:
    """Pydantic describes a field with an `AliasPath` by its name, which it does not read."""
    fields = core["fields"]
    named = fields.items() if isinstance(fields, dict) else [(f["name"], f) for f in fields]
    properties, required = schema.get("properties", {}), schema.get("required", [])
    for name, field in named:
        if not isinstance(path := field.get("validation_alias"), list) or name not in properties:
            continue
        paths = path if isinstance(path[0], list) else [path]
        if all(len(each) > 1 for each in paths):
            first, *rest = paths[0]
            inner = _at_path(rest, properties.pop(name), is_required=name in required)
            is_shared = first in properties
            properties[first] = {"allOf": [properties[first], inner]} if is_shared else inner
            required[:] = dict.fromkeys(first if each == name else each for each in required)
    return schema


def _with_later_constraints(schema: Schema) -> Schema:
    """Rename constraints that follow a validator, which pydantic leaves under Python names."""
    late = {name: schema.pop(name) for name in NUMBER_KEYWORDS if name in schema}
    if any(isinstance(value, _TEMPORAL | str) for value in late.values()):
        return schema | {
            k: msgspec.to_builtins(late[w]) for k, w in FORMAT_BOUNDS.items() if w in late
        }
    return schema | number_keywords(late)


class _Generator(GenerateJsonSchema):
    _converters = 0  # around the current schema: a user's validators, which may read anything
    _counters = 0  # around it: sets and dictionaries whose `min_length` counts equal items once
    _definitions: Sequence[Core] = ()

    def definitions_schema(self, schema: Core) -> Schema:
        self._definitions = schema["definitions"]
        return super().definitions_schema(schema)

    def generate_inner(self, schema: Core) -> Schema:
        is_converter = schema["type"] in ("function-before", "function-wrap")
        is_counter = schema["type"] in ("set", "frozenset") and schema.get("min_length", 0) > 1
        self._converters += is_converter
        self._counters += is_counter
        try:
            return self._narrowed(schema, super().generate_inner(schema))
        except _UnreadableError:
            if schema["type"] == "default":
                raise PydanticOmit from None
            raise
        finally:
            self._converters -= is_converter
            self._counters -= is_counter

    def _keys(self, core: Core) -> Schema:
        """Pydantic reads a `Literal` or an `Enum` from a key only if it takes it as a string."""
        core = next((d for d in self._definitions if d["ref"] == core.get("schema_ref")), core)
        if core["type"] == "nullable":
            return self._keys(core["schema"])
        if core["type"] == "union":
            choices = [each[0] if isinstance(each, tuple) else each for each in core["choices"]]
            return {"anyOf": list(map(self._keys, choices))}
        if core["type"] in ("literal", "enum", "none") and not self._converters:
            validator = SchemaValidator(core_schema.dict_schema(_bare(core)))
            for value in to_jsonable_python(core.get("expected") or core.get("members", [None])):
                if not _is_read(validator, {value: 0}):
                    advice = "use strings or an IntEnum"
                    raise TypeError(f"pydantic cannot read the key {value!r} from JSON; {advice}")
        return self.generate_inner(core)

    def _narrowed(self, schema: Core, made: Schema) -> Schema:
        kind, function = schema["type"], _function(schema)
        if name := _FORMAT_OF_FUNCTION.get(getattr(function, "__qualname__", "")):
            return made | {"format": name}
        if made.get("format") in ("base64", "base64url") and function:
            return _base64(schema, made)
        if made.get("format") in ("absolute-url", "multi-host-uri") and function:
            made = _of_normal_length(schema, made)
        if kind == "lax-or-strict" and made.get("format") == "fraction":
            return self.fraction_schema({})
        if kind in ("model-fields", "typed-dict", "dataclass-args") and "properties" in made:
            return _with_alias_paths(schema, made)
        if kind in ("enum", "literal") and not self._converters:
            target = "$ref" in made and self.get_schema_from_definitions(made["$ref"])
            listing = target or made
            if "enum" in listing or "const" in listing:
                listing.update(_readable(schema, listing))
        if "keys_schema" in schema and made.get("type") == "object":
            if patterns := made.pop("patternProperties", None):
                [made["additionalProperties"]] = patterns.values()
            is_counter = schema.get("min_length", 0) > 1
            self._counters += is_counter
            made["propertyNames"] = self._keys(schema["keys_schema"])
            self._counters -= is_counter
        if schema.get("custom_error_type") == "is_hashable":
            return made | SCALARS
        if schema.get("custom_error_type") == "byte_size":
            text = {"type": "string", "format": "byte-size"}
            return {"anyOf": [{"type": "integer", "minimum": 0}, text]}
        return _with_later_constraints(made) if kind.startswith("function") else made

    def json_schema(self, schema: Core) -> Schema:
        return {"allOf": [super().json_schema(schema)["contentSchema"]], AS_TEXT: True}

    def int_schema(self, schema: Core) -> Schema:
        return {"type": "integer"} | number_keywords(schema)

    def float_schema(self, schema: Core) -> Schema:
        return {"type": "number"} | number_keywords(schema)

    def decimal_schema(self, schema: Core) -> Schema:
        return decimal(schema)

    def fraction_schema(self, schema: Core) -> Schema:
        if number_keywords(schema):
            return decimal(schema)
        number, _ = decimal({})["anyOf"]
        return {"anyOf": [number, {"type": "string", "format": "fraction"}]}

    def complex_schema(self, schema: Core) -> Schema:
        return {"type": "string", "format": "complex"}

    def date_schema(self, schema: Core) -> Schema:
        return _temporal(schema, "date")

    def time_schema(self, schema: Core) -> Schema:
        return _temporal(schema, "time")

    def datetime_schema(self, schema: Core) -> Schema:
        return _temporal(schema, "date-time")

    def timedelta_schema(self, schema: Core) -> Schema:
        return _temporal(schema, "iso-duration")

    def url_schema(self, schema: Core) -> Schema:
        return _url(schema, "absolute-url")

    def multi_host_url_schema(self, schema: Core) -> Schema:
        return _url(schema, "multi-host-uri")

    def str_schema(self, schema: Core) -> Schema:
        made = super().str_schema(schema)
        if isinstance(pattern := schema.get("pattern"), re.Pattern):
            flags = "".join(each.lower() for each in "IMSX" if pattern.flags & re.RegexFlag[each])
            made["pattern"] = f"(?{flags})" * bool(flags) + pattern.pattern
        is_stripped = schema.get("strip_whitespace", self._config.str_strip_whitespace)
        for change in ("to_lower", "to_upper") if self._counters else ():
            if schema.get(change, getattr(self._config, f"str_{change}")):
                raise TypeError(f"min_length cannot be enforced on strings that {change} may merge")
        if is_stripped and (made.get("minLength") or "pattern" in made or self._counters):
            made = with_pattern(made, r"^(\S([\s\S]*\S)?)?$")
        return with_pattern(made, r"^[\0-\x7f]*$") if schema.get("ascii_only") else made

    def bytes_schema(self, schema: Core) -> Schema:
        least, most = schema.get("min_length"), schema.get("max_length")
        encoding = self._config.val_json_bytes
        if encoding == "base64":
            return {"type": "string", "format": "base64url-bytes"} | base64_length(least, most)
        if encoding == "hex":
            count = f"{{{least or 0},{'' if most is None else most}}}"
            return {"type": "string", "pattern": f"^([0-9a-fA-F]{{2}}){count}$"}
        made = super().bytes_schema(schema) | {"format": "binary"}
        return made if most is None else with_pattern(made, r"^[\0-\x7f]*$")  # a byte for each


def described(kind: Any) -> tuple[Schema, Callable[[str], Any]]:
    adapter = pydantic.TypeAdapter(kind)

    def read(text: str) -> Any:
        try:
            return adapter.validate_json(text)
        except pydantic.ValidationError as error:
            faults = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()]
            raise ValueError("; ".join(": ".join(filter(None, one)) for one in faults)) from error

    return adapter.json_schema(schema_generator=_Generator), read
