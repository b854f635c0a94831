"""Turns a document into the table of values that csrc/grammar/schema_rules.cpp reads.

A *value* is a list of the *forms* that it may take: a constant, a number, words, text, an array or
an object. Forms refer to other values by their place in the table. Nothing here says how a value
is spelled, as that depends on the model's template.
"""

import json
import math
from collections.abc import Hashable
from typing import Any

import msgspec

from ..._errors import refusal
from .automata import Automaton
from .containers import Containers, Form
from .document import Document
from .exclusion import Exclusion
from .numbers import Numbers, exactly
from .numerals import NUMERALS
from .properties import schemas_of
from .pydantics import with_decimals
from .shape import (
    KINDS,
    KINDS_OF_TYPE,
    UNMATCHED,
    Derived,
    Node,
    Part,
    Rival,
    Shape,
    Union,
    identity,
    kind_of,
)
from .strings import Patterns, Strings

_DEEPEST = 64
_MOST_CHOICES = 160  # nested ones; bounded by Python's stack
_MOST_VALUES = 10_000


class _StartOver(Exception):
    """A recursive value turned out to be impossible, after others had been built on it."""


def _are_distinct_constants(nodes: list[Node]) -> bool:
    schemas = [node.schema for node in nodes if isinstance(node.schema, dict)]
    return len({identity(each["const"]) for each in schemas if "const" in each}) == len(nodes)


def _spelled_out(value: dict[str, Any] | list[Any]) -> Derived:
    if isinstance(value, list):
        items = [Derived(const=item) for item in value]
        return Derived(type="array", prefixItems=items, items=False, minItems=len(items))
    members = {name: Derived(const=inner) for name, inner in value.items()}
    return Derived(
        type="object", properties=members, required=list(value), additionalProperties=False
    )


def _narrowed(shape: Shape, **keywords: object) -> Shape:
    narrowed = shape.copy()
    narrowed.parts.append(Part(keywords, "", is_derived=True))
    return narrowed


def text_form(strings: Strings, automaton: int) -> Form:
    most = {} if math.isinf(strings.most) else {"most": int(strings.most)}
    return {"text": automaton, "least": strings.least} | most


class _Compiler:
    def __init__(self, document: Document, impossible: set[Hashable]) -> None:
        self._document = document
        self._is_free = document.layout == "free"
        self._patterns = Patterns(document)
        self._exclusion = Exclusion(document, self._patterns)
        self._containers = Containers(document, self._patterns, self.value)
        self._numbers = Numbers(document.budget, is_free=self._is_free)
        self._values: list[list[Form]] = []
        self._automata: dict[int, tuple[int, Automaton]] = {}  # by id: its place, and itself
        self._impossible = impossible
        self._known: dict[Hashable, int] = {}
        self._by_nodes: dict[Hashable, int] = {}
        self._are_tags: dict[Hashable, bool] = {}
        self._reused: set[int] = set()
        self._depth = self._choices = 0
        self.impossible_at: str | None = None

    def table(self, start: int) -> dict[str, Any]:
        return {
            "layout": self._document.layout,
            "start": start,
            "values": self._values,
            "automata": [automaton.for_core() for _, automaton in self._automata.values()],
            "numbers": self._numbers.text(),
        }

    def value(self, nodes: list[Node]) -> int | None:
        numbers = tuple(map(self._document.number, nodes))
        if (place := self._by_nodes.get(numbers)) is not None:
            self._reused.add(place)
        elif (place := self._value(nodes)) is not None:
            self._by_nodes[numbers] = place
        return place

    def _value(self, nodes: list[Node]) -> int | None:
        shape = self._document.shape(nodes)
        if (key := shape.key()) in self._impossible:
            return None
        if key in self._known:
            self._reused.add(self._known[key])
            return self._known[key]
        # Placed first, so that a recursive schema can refer to itself.
        place = self._known[key] = len(self._values)
        self._values.append([])
        earlier = self.impossible_at
        self._depth += 1
        self._values[place] = self._choose(shape)
        self._depth -= 1
        if self._values[place]:
            self.impossible_at = earlier
            return place
        self.impossible_at = self.impossible_at or nodes[0].path
        self._impossible.add(key)
        if place in self._reused:
            raise _StartOver
        return None

    def _choose(self, shape: Shape) -> list[Form]:
        if self._depth > _DEEPEST:
            raise refusal(self._document.root.path, f"is nested more than {_DEEPEST} deep")
        if self._choices > _MOST_CHOICES:
            self._document.budget.spend(self._document.budget.left + 1)
        self._choices += 1
        forms: list[Form] = []
        if shape.unions:
            forms = self._branches(shape.unions.pop(0), shape)
        elif not shape.is_spelled_out and (values := shape.listed_values()) is not None:
            forms = self._listed(shape, values)
        else:
            kinds = shape.kinds() if self._is_free else shape.intended_kinds()
            if {"fraction", "integer"} <= kinds:
                kinds = kinds - {"fraction", "integer"} | {"number"}
            for kind in sorted(kinds):
                forms += self._of_kind(kind, shape)
        self._choices -= 1
        if len(forms) < 2:
            return forms
        return list({msgspec.json.encode(form): form for form in forms}.values())

    def _branches(self, union: Union, shape: Shape) -> list[Form]:
        nodes = union.branches()
        is_exclusive = union.keyword == "oneOf" and not _are_distinct_constants(nodes)
        if union.keyword == "anyOf" and not self._is_free:
            nodes = with_decimals(nodes, is_by_pydantic=self._document.is_by_pydantic)
        forms = []
        for node in nodes:
            branch = self._document.shape([node], shape)
            if is_exclusive:
                self._document.budget.spend(len(nodes) // 8)
                branch.rivals += [Rival(other, True) for other in nodes if other is not node]
            # Prune an impossible branch now, or each of its nested unions would find that out anew.
            if not branch.unions or not self._exclusion.is_empty(_without_unions(branch)):
                forms += self._choose(branch)
        return forms

    def _avoiding(self, shape: Shape, **written: object) -> list[Form] | None:
        """The forms that match no rival, or None if the shape already rules them all out.

        `written` are further keywords that the output is known to satisfy.
        """
        known = _narrowed(shape, **written)
        for at, (node, _) in enumerate(shape.rivals):
            if self._exclusion.is_empty(self._document.shape([node], known)):
                continue
            # A violation may add keys, so keep rivals that were ruled out by a missing key.
            rest = shape.copy()
            rest.rivals = shape.rivals[at + 1 :] + (shape.rivals[:at] if written else [])
            if written:
                rest = _narrowed(rest, required=written["required"])
            forms = []
            for violation in self._exclusion.violations(node, shape):
                narrowed = self._document.shape([violation], rest)
                if not self._exclusion.is_empty(_without_unions(narrowed)):
                    forms += self._choose(narrowed)
            return forms
        return None

    def _listed(self, shape: Shape, values: list[Any]) -> list[Form]:
        if len(values) > _MOST_VALUES:
            path = shape.having("enum")[0].path
            raise refusal(f"{path}.enum", f"has more than {_MOST_VALUES:,} values")
        if values and shape.rivals and (forms := self._avoiding(shape)) is not None:
            return forms
        forms, steps = [], [exactly(step) for step in shape.each("multipleOf")]
        words = [value for value in values if isinstance(value, str)]
        if words and any(map(shape.having, ("pattern", UNMATCHED))):
            allowed = self._patterns.allowed_by(shape)
            words = [word for word in words if allowed and allowed.holds(word)]
        if words:
            self._document.budget.spend(sum(map(len, words)) // 40)
            forms.append({"words": words})
        spellings = []
        for value in values:
            if isinstance(value, dict | list):
                spelled = self._document.shape([Node(_spelled_out(value), "")], shape)
                spelled.is_spelled_out, spelled.rivals = True, []
                forms += self._choose(spelled)
            elif value is None or isinstance(value, bool):
                forms.append({"constant": json.dumps(value)})
            elif not isinstance(value, str) and not any(exactly(value) % step for step in steps):
                spellings += self._spellings(value)
        if rule := self._numbers.either(f'"{each}"' for each in spellings):
            forms.append({"number": rule})
        return forms

    def _spellings(self, number: float) -> list[str]:
        if self._document.layout == "fixed" or kind_of(number) == "fraction":
            return [json.dumps(number)]
        return [str(int(number)), json.dumps(number), *[f"{int(number)}.0"] * self._takes_zero()]

    def _takes_zero(self) -> bool:
        """Whether an integer may be written as 1.0."""
        return self._is_free and "draft-04" not in self._document.dialect

    def _of_kind(self, kind: str, shape: Shape) -> list[Form]:
        if shape.rivals:
            shape = _narrowed(shape, **{KINDS: KINDS_OF_TYPE.get(kind, {kind})})
        if kind == "object":
            return self._object(shape)
        if shape.rivals and (forms := self._avoiding(shape)) is not None:
            return forms
        if kind in ("null", "boolean"):
            values = [None] if kind == "null" else [True, False]
            excluded = shape.excluded()
            return [{"constant": json.dumps(v)} for v in values if identity(v) not in excluded]
        if kind == "array":
            form = self._containers.array(shape)
        else:
            form = self._text(shape) if kind == "string" else self._number(shape, kind)
        return [form] if form else []

    def _text(self, shape: Shape) -> Form | None:
        if not (strings := self._patterns.allowed_by(shape)):
            return None
        # The core has an edge for each range, and goes over them for each character still lacking.
        is_new = id(strings.automaton) not in self._automata
        if is_new or strings.least:
            ranges = sum(len(held) for edges in strings.automaton.edges for held, _ in edges)
            self._document.budget.spend(ranges * (4 * is_new + strings.least) // 200)
        entry = len(self._automata), strings.automaton
        return text_form(strings, self._automata.setdefault(id(strings.automaton), entry)[0])

    def _number(self, shape: Shape, kind: str) -> Form | None:
        steps = shape.each("multipleOf") + [1] * (kind == "integer")
        low, high = shape.bounds()
        is_loose = self._document.layout != "fixed"
        if kind == "number" and not self._is_free and NUMERALS.intersection(shape.each("format")):
            rule = self._numbers.decimals(shape)
        elif kind == "fraction":
            if steps:
                path = f"{shape.having('multipleOf')[0].path}.multipleOf"
                self._document.skip(path, "cannot be enforced where integers are ruled out")
            rule = self._numbers.fractions(low, high)
        elif steps:
            spare = int(self._takes_zero()) if kind == "integer" else 2 * is_loose
            rule = self._numbers.multiples(low, high, steps, spare, is_float=kind != "integer")
        else:
            rule = self._numbers.reals(low, high, takes_exponent=is_loose)
        return {"number": rule} if rule else None

    def _tags(self, shape: Shape) -> list[str]:
        """Optional constant keys, which we require as they tell a `oneOf`'s branches apart."""
        if self._is_free or not any(rival.is_branch for rival in shape.rivals):
            return []
        tags, required = [], shape.required()
        for name in (name for name in shape.names() if name not in required):
            nodes = schemas_of(self._patterns, shape, name)
            if (numbers := tuple(map(self._document.number, nodes))) not in self._are_tags:
                self._are_tags[numbers] = (
                    len(self._document.shape(nodes).listed_values() or ()) == 1
                )
            tags += [name] * self._are_tags[numbers]
        return tags

    def _object(self, shape: Shape) -> list[Form]:
        tags = self._tags(shape)
        if shape.rivals:
            written: dict[str, object] = {"required": tags}
            if not self._containers.is_open(shape) and not shape.having("patternProperties"):
                names = dict.fromkeys(shape.names(), True)
                written |= {"properties": names, "additionalProperties": False}
            if (forms := self._avoiding(shape, **written)) is not None:
                return forms
        form = self._containers.object(shape, tags)
        return [form] if form else []


def _without_unions(shape: Shape) -> Shape:
    return Shape(shape.parts, is_false=shape.is_false)


def compile_schema(document: Document, nodes: list[Node]) -> dict[str, Any]:
    impossible: set[Hashable] = set()
    while True:
        compiler = _Compiler(document, impossible)
        try:
            start = compiler.value(nodes)
        except _StartOver:
            continue
        except RecursionError:
            raise refusal(document.root.path, "is nested too deeply to enforce") from None
        if start is None:
            raise refusal(compiler.impossible_at or document.root.path, "no value satisfies it")
        return compiler.table(start)
