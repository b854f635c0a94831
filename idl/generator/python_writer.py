"""Writes the public types, and the tables that validation reads."""

import re
import textwrap

from .model import INTEGER_RANGES, NOTICE, Dictionary, Interface, Member, Type

_PRIMITIVES = dict.fromkeys(INTEGER_RANGES, "int") | {
    "boolean": "bool",
    "float": "float",
    "double": "float",
    "UTF8String": "str",
    "object": "Mapping[str, Any]",
    "undefined": "None",
}


def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name.replace("MiB", "Mib"))


def _spellings(member: Member) -> list[str]:
    names = filter(None, (member.name, member.attributes.get("Alias")))
    return list(dict.fromkeys(form for name in names for form in (name, _snake_case(name))))


def _annotation(kind: Type, *, result: bool, module: str = "") -> str:
    parts = [_annotation(part, result=result, module=module) for part in kind.of]
    if kind.name == "union":
        return " | ".join(parts)
    if kind.name == "sequence":
        return f"{'list' if result else 'Sequence'}[{parts[0]}]"
    if kind.name == "record":
        return f"dict[str, {parts[0]}]"
    return _PRIMITIVES.get(kind.name, module + kind.name)


def _docstring(text: str) -> list[str]:
    return textwrap.wrap(f'"""{text}"""', 96, initial_indent="    ", subsequent_indent="    ")


def _typed_dict(dictionary: Dictionary) -> list[str]:
    lines = [f"class {dictionary.name}(TypedDict, total=False):", *_docstring(dictionary.doc), ""]
    for member in dictionary.members:
        annotation = _annotation(member.type, result=False)
        if "Schema" in member.attributes:
            annotation += " | type"
        if "Base64" in member.attributes:
            annotation += " | bytes | bytearray | memoryview"
        if member.name == "samplers":  # see llamarunner/_runner/session.py
            annotation += " | PathLike[str]"
        spellings = _spellings(member)
        # A TypedDict cannot require one key of two.
        if member.required and len(spellings) == 1:
            annotation = f"Required[{annotation}]"
        for name in spellings:
            lines += [f"    {name}: {annotation}", *_docstring(member.doc)]
    return lines


def _record(dictionary: Dictionary) -> list[str]:
    lines = [f"class {dictionary.name}(Record, kw_only=True):", *_docstring(dictionary.doc), ""]
    properties = []
    for member in dictionary.members:
        optional = not member.required and member.default is None
        annotation = _annotation(member.type, result=True) + (" | None" if optional else "")
        default = "" if member.required else f" = {member.default!r}"
        lines += [f"    {member.name}: {annotation}{default}", *_docstring(member.doc)]
        if (snake := _snake_case(member.name)) != member.name:
            properties += [
                "    @property",
                f"    def {snake}(self) -> {annotation}:",
                f"        return self.{member.name}",
            ]
    return lines + properties


def types_module(interface: Interface) -> str:
    dictionaries = [
        d for d in interface.in_dependency_order() if d.is_result or "Private" not in d.attributes
    ]
    public = [*interface.enums, *(d.name for d in dictionaries if "Private" not in d.attributes)]
    lines = [
        f"# {NOTICE}",
        '"""The typed dictionaries that llamarunner takes, and the records that it returns."""',
        "",
        "from collections.abc import Mapping, Sequence",
        "from os import PathLike",
        "from typing import Any, Literal",
        "",
        "from typing_extensions import Required, TypedDict",
        "",
        "from ._record import Record",
        "",
        f"__all__ = {sorted(public)}",
        "",
    ]
    for enum in interface.enums.values():
        lines += [f"{enum.name} = Literal{enum.values}", f'"""{enum.doc}"""']
    for dictionary in dictionaries:
        lines += _record(dictionary) if dictionary.is_result else _typed_dict(dictionary)
    return "\n".join(lines)


def _rule(kind: Type, member: Member, interface: Interface) -> str:
    parts = [_rule(part, member, interface) for part in kind.of]
    if kind.name == "union":
        return f"Either({', '.join(parts)})"
    if kind.name == "sequence":
        shortest, longest = member.lengths(kind)
        return f"List({parts[0]}, {shortest}, {longest})"
    if "Base64" in member.attributes:
        return f"Base64({member.lengths(kind)[1]})"
    if kind.name == "UTF8String":
        return f"Text{member.lengths(kind)}"
    if kind.name in INTEGER_RANGES:
        return f"Integer{member.bounds(kind)}"
    if kind.name == "float":
        low, high = member.bounds(kind)
        flags = {"Above": ", above=True", "AllowBan": ", allow_ban=True"}
        extra = "".join(text for name, text in flags.items() if name in member.attributes)
        return f"Number({low}, {high}{extra})"
    if kind.name == "object":
        return "Schema()" if "Schema" in member.attributes else "JsonObject()"
    if kind.name == "boolean":
        return "Boolean()"
    if kind.name in interface.enums:
        return f"OneOf({', '.join(map(repr, interface.enums[kind.name].values))})"
    return kind.name


def _key(member: Member, interface: Interface) -> str:
    arguments = [repr(" ".join(_spellings(member))), _rule(member.type, member, interface)]
    if member.required:
        arguments.append("required=True")
    return f"Key({', '.join(arguments)}),"


def tables_module(interface: Interface) -> str:
    lines = [
        f"# {NOTICE}",
        '"""The rules for every option dictionary, and what each method takes and returns."""',
        "",
        "from .. import types",
        "from .media import Base64",
        "from .messages import Message",
        "from .rules import (Boolean, Dictionary, Either, Integer, JsonObject, Key, List,",
        "    Method, Number, OneOf, Schema, Text)",
        "",
    ]
    for dictionary in interface.in_dependency_order():
        if not dictionary.is_result:
            keys = "".join(_key(member, interface) for member in dictionary.members)
            rule = "Message" if dictionary.name == "LlamaChatMessage" else "Dictionary"
            lines.append(f"{dictionary.name} = {rule}({keys})")
    lines += ["", "METHODS = {"]
    for method in interface.methods.values():
        result = _annotation(method.result, result=True, module="types.")
        flags = {"streams": method.streams, "takes_blob": method.takes_blob}
        extra = "".join(f", {name}=True" for name, is_set in flags.items() if is_set)
        params = method.params or "Dictionary()"
        lines.append(f"{method.name!r}: Method({params}, {result}{extra}),")
    snake = {_snake_case(name): name for name in interface.methods if not name.islower()}
    return "\n".join([*lines, "}", "", f"METHOD_SPELLINGS = {snake}"])
