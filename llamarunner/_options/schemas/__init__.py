"""Compiles JSON Schemas, patterns and choices to tables from which the core makes grammars.

A table may allow less than its schema does, but never more. The engine has a converter of its own,
but it skips what it does not know, fixes the order of keys, and cannot bound a float.

The result travels inside the schema, under a key that validation drops and writes anew. So
canonical options pass again unchanged, and a caller cannot supply a table that way.
"""

import functools
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import msgspec

from ..._errors import OptionError, refusal
from ..._loop.preparation import foresee, warn_at_caller
from ..cache_scope import checking_for
from ..private_keys import COMPILED_KEY
from .budget import MOST_STEPS, Budget
from .compiler import compile_schema, text_form
from .document import Document
from .matching import matching
from .regex import Pattern, in_turn, read_pattern, sequence
from .shape import Derived, Node
from .strings import Strings

_OBJECT = Node(Derived(type="object"), "")
_Result = TypeVar("_Result")
_NO_PARAMETERS = {"additionalProperties": False}
_LARGEST_CACHED = 2**20
_UNITS_PER_TOOL = 600  # for one with a few plain parameters
_MOST_STEPS_FOR_TOOLS = 20 * MOST_STEPS
_MOST_CHOICE_CHARACTERS = 1_000_000
_MOST_WARNINGS = 3  # for one schema
# How the table of a schema starts if some of it was skipped. The core passes over this key.
_PARTIAL = '{"isPartial":true,'


class _Compiled(NamedTuple):
    table: str
    skipped: dict[str, str]

    def attach(self, schema: dict[str, Any]) -> None:
        schema[COMPILED_KEY] = _PARTIAL + self.table[1:] if self.skipped else self.table
        for path, reason in list(self.skipped.items())[:_MOST_WARNINGS]:
            warn_at_caller(f"{path}: {reason}; it is skipped, as the schema is not strict")


def _as_text(table: dict[str, Any]) -> str:
    """A table is sent as text, so that the core parses it only if its rules are not cached."""
    return msgspec.json.encode(table).decode()


def _cached_by_content(compile: Callable[[Any], _Result]) -> Callable[[Any], _Result]:
    """Programs send the same schemas again and again. Results are shared: do not edit them."""

    @functools.lru_cache(maxsize=32)
    def from_text(text: bytes, minute: int, scope: str) -> _Result:
        foresee(len(text) // 3)
        return compile(msgspec.json.decode(text))

    def cached(value: Any) -> _Result:
        text = msgspec.json.encode(value)
        minute = int(time.time() // 60) if b'imum":"now"' in text else 0  # such a bound moves
        make = from_text if len(text) <= _LARGEST_CACHED else from_text.__wrapped__
        return make(text, minute, checking_for.get())

    return cached


def _compiled(root: Node, budget: Budget, layout: str, *, strict: bool) -> _Compiled:
    """Unless it is strict, a schema that cannot be compiled gives way to its outline."""
    kind = [_OBJECT] if layout == "arguments" else []
    document = Document(root, budget, layout, strict=strict)
    try:
        return _Compiled(_as_text(compile_schema(document, [root, *kind])), document.skipped)
    except OptionError as error:
        if strict:
            raise
        path, _, reason = str(error).partition(": ")
    document = Document(
        root, Budget(root.path, MOST_STEPS // 10), layout, strict=False, is_outline=True
    )
    try:
        table = compile_schema(document, [root, *kind])
    except OptionError:
        table = compile_schema(Document(root, Budget(root.path), layout, strict=False), kind)
    return _Compiled(_as_text(table), {path: reason})


@_cached_by_content
def _compiled_answer(given: tuple[Any, str, bool]) -> _Compiled:
    schema, layout, strict = given
    return _compiled(Node(schema, "jsonSchema"), Budget("jsonSchema"), layout, strict=strict)


@_cached_by_content
def _compiled_tools(tools: list[tuple[Any, bool]]) -> list[_Compiled]:
    foresee(_UNITS_PER_TOOL * len(tools))
    compiled, spent = [], 0
    for index, (schema, strict) in enumerate(tools):
        path = f"tools[{index}].function.parameters"
        budget = Budget(path)
        compiled.append(_compiled(Node(schema, path), budget, "arguments", strict=strict))
        if (spent := spent + MOST_STEPS - budget.left) > _MOST_STEPS_FOR_TOOLS:
            raise refusal("tools", "are together too large or too intricate to enforce")
    return compiled


@_cached_by_content
def _compiled_regex(text: str) -> dict[str, Any]:
    budget = Budget("regex")
    try:
        items = in_turn(read_pattern(text))
        automaton = matching(sequence(Pattern("start"), *items, Pattern("end")), budget)
    except OptionError:
        raise
    except ValueError as error:
        raise refusal("regex", str(error)) from None
    if not automaton.has_length(0, math.inf, budget):
        raise refusal("regex", "no text matches it")
    return {"values": [[text_form(Strings(automaton), 0)]], "automata": [automaton.for_core()]}


def compile_answer(options: dict[str, Any]) -> None:
    given = options["jsonSchema"], options.get("jsonLayout", "fixed")
    _compiled_answer((*given, options.get("strictSchema", True))).attach(options["jsonSchema"])


def is_partial(schema: dict[str, Any]) -> bool:
    """Whether the grammar of a compiled schema may allow what the schema does not."""
    return bool(schema[COMPILED_KEY].startswith(_PARTIAL))


def compile_text(options: dict[str, Any]) -> None:
    """A `regex` or a `choice` travels as a schema that is only a table."""
    if "regex" in options:
        table = _compiled_regex(options["regex"])
    elif sum(map(len, options["choice"])) > _MOST_CHOICE_CHARACTERS:
        raise refusal("choice", f"has more than {_MOST_CHOICE_CHARACTERS:,} characters in all")
    else:
        table = {"values": [[{"words": options["choice"]}]], "automata": []}
    common = {"layout": "regex" if "regex" in options else "choice", "start": 0, "numbers": ""}
    options["jsonSchema"] = {COMPILED_KEY: _as_text(common | table)}


def compile_tools(tools: list[dict[str, Any]]) -> None:
    functions = [tool["function"] for tool in tools]
    given = [
        (each.get("parameters") or _NO_PARAMETERS, each.get("strict", False)) for each in functions
    ]
    for function, compiled in zip(functions, _compiled_tools(given), strict=True):
        compiled.attach(function.setdefault("parameters", {}))
