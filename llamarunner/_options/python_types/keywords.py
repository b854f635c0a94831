"""Parts of schemas that are the same for either library."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

Schema = dict[str, Any]

BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_COUNTS = {
    "multiple_of": "multipleOf",
    "max_digits": "maxDigits",
    "decimal_places": "decimalPlaces",
}
NUMBER_KEYWORDS = BOUNDS | _COUNTS
AS_TEXT = "readAsJsonText"  # marks a value that its library wants as JSON within a string
FLOAT_TOLERANCE = 1e-9  # of pydantic's check that a float is a multiple
SCALARS = {"anyOf": [{"type": name} for name in ("string", "number", "boolean", "null")]}


def _in_json(value: float | Decimal | Fraction | str, inwards: float) -> float:
    """A number that options can hold. If that must be rounded, it gives a tighter bound."""
    exact = Fraction(repr(value)) if isinstance(value, float) else Fraction(value)
    if exact.denominator == 1 and abs(exact) < 2**63:
        return int(exact)
    near = float(max(min(exact, Fraction(10**308)), Fraction(-(10**308))))
    is_outside = (Fraction(repr(near)) - exact) * int(inwards) < 0
    return math.nextafter(near, inwards * math.inf) if is_outside else near


def number_keywords(constraints: Mapping[str, Any]) -> Schema:
    """JSON Schema's keywords for constraints such as `ge`, which both libraries name alike."""
    return {
        keyword: _in_json(value, {"g": 1, "l": -1}.get(name[0], 0))
        for name, keyword in NUMBER_KEYWORDS.items()
        if (value := constraints.get(name)) is not None and value not in (math.inf, -math.inf)
    }


def is_binary(number: float) -> bool:
    """Whether a float holds it exactly, as it does 0.25 and not 0.1."""
    return Fraction(repr(number)) == Fraction(number)


def decimal(constraints: Mapping[str, Any]) -> Schema:
    shared = {"format": "decimal"} | number_keywords(constraints)
    return {"anyOf": [{"type": "number"} | shared, {"type": "string"} | shared]}


def clock_format(name: str, *, has_offset: bool | None) -> str:
    """The standard's `time` and `date-time` demand an offset, which a model would make up."""
    return {True: name, False: f"{name}-local", None: f"iso-{name}"}[has_offset]


def base64_length(least: int | None, most: int | None) -> Schema:
    """Keywords that bound how many bytes a base64 string decodes to."""
    if not least and most is None:
        return {}
    low, high = (-(-4 * n // 3) if n is not None else "" for n in (least or 0, most))
    return {"pattern": f"^[^=]{{{low},{high}}}=*$"}


def with_pattern(schema: Schema, pattern: str) -> Schema:
    if "pattern" not in schema:
        return schema | {"pattern": pattern}
    return schema | {"allOf": [*schema.get("allOf", ()), {"pattern": pattern}]}
