"""The interface as plain data, which every writer reads."""

from dataclasses import dataclass, field
from typing import Any

INTEGER_RANGES = {
    "long": (-(2**31), 2**31 - 1),
    "unsigned long": (0, 2**32 - 1),
    "long long": (-(2**63), 2**63 - 1),
}
FLOAT_MAX = 3.4028234e38
MAX_TEXT_LENGTH = 8 * 2**20
MAX_TOKEN_LIST_LENGTH = 2 * 2**20
MAX_LIST_LENGTH = 65536
NOTICE = "Generated from idl/ by `make generate`. Do not edit."


@dataclass(frozen=True)
class Type:
    """`name` is a primitive, a definition, or `sequence`, `record` or `union` with `of`."""

    name: str
    of: tuple["Type", ...] = ()


@dataclass
class Member:
    name: str
    type: Type
    doc: str
    required: bool
    default: Any
    attributes: dict[str, Any]

    def bounds(self, number: Type) -> tuple[float, float]:
        low, high = INTEGER_RANGES.get(number.name, (-FLOAT_MAX, FLOAT_MAX))
        attributes = self.attributes
        return attributes.get("Above", attributes.get("Min", low)), attributes.get("Max", high)

    def lengths(self, kind: Type) -> tuple[int, int]:
        """The bounds on the length of `kind`, which is this member's type or a part of it."""
        if kind.name == "UTF8String":
            if "MaxItemLength" in self.attributes:
                return 1, self.attributes["MaxItemLength"]
            most = MAX_TEXT_LENGTH
        else:
            most = MAX_TOKEN_LIST_LENGTH if kind.of[0].name in INTEGER_RANGES else MAX_LIST_LENGTH
        return self.attributes.get("MinLength", 0), self.attributes.get("MaxLength", most)


@dataclass
class Dictionary:
    name: str
    doc: str
    attributes: dict[str, Any]
    bases: list["Dictionary"] = field(default_factory=list)
    own_members: dict[str, Member] = field(default_factory=dict)

    @property
    def is_result(self) -> bool:
        return "Result" in self.attributes

    @property
    def core_members(self) -> list[Member]:
        """With the private ones, which only our own Python may send."""
        left_out = self.attributes.get("Without", "").split()
        inherited = [member for base in self.bases for member in base.core_members]
        return [m for m in (*inherited, *self.own_members.values()) if m.name not in left_out]

    @property
    def members(self) -> list[Member]:
        return [member for member in self.core_members if "Private" not in member.attributes]


@dataclass
class Enum:
    name: str
    doc: str
    values: list[str]


@dataclass
class Method:
    name: str
    params: str | None
    result: Type
    streams: bool
    takes_blob: bool


@dataclass
class Interface:
    enums: dict[str, Enum] = field(default_factory=dict)
    dictionaries: dict[str, Dictionary] = field(default_factory=dict)
    methods: dict[str, Method] = field(default_factory=dict)
    samplers: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The attributes of each sampler type."""

    def in_dependency_order(self) -> list[Dictionary]:
        ordered: dict[str, Dictionary] = {}

        def visit(kind: Type) -> None:
            for part in kind.of:
                visit(part)
            dictionary = self.dictionaries.get(kind.name)
            if dictionary and kind.name not in ordered:
                for base in dictionary.bases:
                    visit(Type(base.name))
                for member in dictionary.members:
                    visit(member.type)
                ordered[kind.name] = dictionary

        for name in self.dictionaries:
            visit(Type(name))
        return list(ordered.values())
