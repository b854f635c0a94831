"""Reads Web IDL with widlparser, and merges the additions into Firefox's definitions."""

import json
import re
from collections.abc import Iterator
from typing import Any

import widlparser

from .model import Dictionary, Enum, Interface, Member, Method, Type


class _StrictUi:
    """widlparser only warns about what it cannot read, and skips it."""

    def warn(self, message: str) -> None:
        # This one check overlooks inherited members, and skips nothing.
        if "must be marked optional" not in message:
            raise SyntaxError(message)

    note = warn


def _comments_as_attributes(source: str) -> str:
    """widlparser gives a comment to the member before it, but an attribute to the one after."""

    def attribute(match: re.Match[str]) -> str:
        return f'[Doc="{match[1].encode().hex()}"' + (", " if match[2] else "] ")

    source = re.sub(r"^//.*$", "", source, flags=re.MULTILINE)
    return re.sub(r"/\*\* (.*?) \*/\s*(\[)?", attribute, source)


def _attributes(construct: Any) -> tuple[str, dict[str, Any]]:
    attributes: dict[str, Any] = {}
    for attribute in construct.extended_attributes or ():
        name, _, value = str(attribute).strip().partition("=")
        attributes[name] = json.loads(value) if re.match(r'["\d-]', value) else value
    return bytes.fromhex(attributes.pop("Doc", "")).decode(), attributes


def _type(text: str) -> Type:
    text = text.strip()
    if generic := re.fullmatch(r"(sequence|Promise)<(.*)>", text):
        inner = _type(generic[2])
        return inner if generic[1] == "Promise" else Type("sequence", (inner,))
    if record := re.fullmatch(r"record<DOMString,(.*)>", text):
        return Type("record", (_type(record[1]),))
    if text.startswith("("):
        return Type("union", tuple(map(_type, text[1:-1].split(" or "))))
    return Type(text)


def _members(construct: Any) -> Iterator[Member]:
    for member in construct.members:
        doc, attributes = _attributes(member)
        if not doc:
            raise SyntaxError(f"{construct.name}.{member.name} has no comment")
        default = json.loads(member.default.value) if member.default else None
        if "DefaultItems" in attributes:
            default = attributes["DefaultItems"].split(" ")
        kind = _type(str(member.type))
        yield Member(member.name, kind, doc, bool(member.required), default, attributes)


def _methods(construct: Any, interface: Interface) -> Iterator[Method]:
    for method in construct.members:
        if method.name == "constructor":
            continue
        _, attributes = _attributes(method)
        arguments = [str(argument.type).strip() for argument in method.arguments]
        options = next((name for name in arguments if name in interface.dictionaries), None)
        returned = str(method.member.return_type).strip()
        streams = returned == "ReadableStream"
        yield Method(
            name=method.name,
            params=attributes.get("Params", options),
            result=_type("LlamaChatResponse" if streams else attributes.get("Wire", returned)),
            streams=streams,
            takes_blob="Blob" in arguments,
        )


def _add_dictionary(construct: Any, interface: Interface) -> None:
    if not construct.partial:
        doc, attributes = _attributes(construct)
        bases = [construct.inheritance and construct.inheritance.base, attributes.get("Includes")]
        interface.dictionaries[construct.name] = Dictionary(
            construct.name, doc, attributes, [interface.dictionaries[str(b)] for b in bases if b]
        )
    members = interface.dictionaries[construct.name].own_members
    for member in _members(construct):
        if (member.name in members) != ("Widens" in member.attributes):
            raise SyntaxError(f"{construct.name}.{member.name}: only [Widens] repeats a member")
        members[member.name] = member


def _take_samplers(interface: Interface) -> None:
    """Web IDL allows no attributes on an enum's values, so a dictionary's members carry them."""
    [table] = [each for each in interface.dictionaries.values() if "Samplers" in each.attributes]
    del interface.dictionaries[table.name]
    for member in table.members:
        kind = re.sub("[A-Z]", lambda capital: f"-{capital[0].lower()}", member.name)
        interface.samplers[kind] = member.attributes
    if unmatched := set(interface.samplers) ^ set(interface.enums["LlamaSamplerType"].values):
        raise SyntaxError(f"{table.name} and LlamaSamplerType differ in {sorted(unmatched)}")


def read(sources: list[str]) -> Interface:
    interface = Interface()
    for source in sources:
        for construct in widlparser.Parser(_comments_as_attributes(source), _StrictUi()).constructs:
            node: Any = construct
            if node.idl_type == "enum":
                enum = Enum(node.name, _attributes(node)[0], [])
                interface.enums.setdefault(node.name, enum).values += [
                    json.loads(str(value)) for value in node.enum_values
                ]
            elif node.idl_type == "dictionary":
                _add_dictionary(node, interface)
            elif node.idl_type == "interface":
                interface.methods |= {method.name: method for method in _methods(node, interface)}
            else:
                raise SyntaxError(f"unsupported definition: {node}")
    _take_samplers(interface)
    return interface
