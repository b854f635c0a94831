"""Writes C++ structs, with JSON readers for options and JSON writers for results."""

import json

from .model import NOTICE, Dictionary, Interface, Member, Type

_PRIMITIVES = {
    "boolean": "bool",
    "long": "int32_t",
    "unsigned long": "uint32_t",
    "long long": "int64_t",
    "float": "float",
    "double": "double",
    "UTF8String": "std::string",
    "object": "JsonText",
}
_CONTAINERS = {
    "sequence": "std::vector<{}>",
    "record": "std::map<std::string, {}>",
    "union": "std::variant<{}>",
}


def _name(definition: str) -> str:
    return definition.removeprefix("Llama")


def _enumerator(value: str) -> str:
    return "".join(word.capitalize() for word in value.split("-"))


def _type(kind: Type) -> str:
    if kind.of:
        return _CONTAINERS[kind.name].format(", ".join(map(_type, kind.of)))
    return _PRIMITIVES.get(kind.name) or _name(kind.name)


def _field(member: Member, interface: Interface) -> str:
    declared, default = _type(member.type), member.default
    enum = next((t.name for t in (member.type, *member.type.of) if t.name in interface.enums), None)
    if default is None:
        value = ""
        declared = declared if member.required else f"std::optional<{declared}>"
    elif enum:
        value = f"{_name(enum)}::{_enumerator(default)}"
    elif default == [] and member.type.name == "union":
        value = _type(member.type.of[-1]) + "{}"
    elif default in ([], {}, ""):
        value = ""
    elif isinstance(default, list):
        value = ", ".join(map(json.dumps, default))
    else:
        value = json.dumps(default) + ("F" if member.type.name == "float" else "")
    return f"  {declared} {member.name}{{{value}}};"


def _wire_types(interface: Interface) -> tuple[list[str], list[str]]:
    methods = interface.methods.values()
    params = {_name(method.params) for method in methods if method.params}
    params.add("LoadParams")  # what `initialize` makes of its options
    results = {_type(method.result) for method in methods if method.result.name != "undefined"}
    results.add("MachineInfo")  # the module returns it, with no runner
    params.add("AwaitPrefixParams")  # these two are the prompt cache's
    results.add("PromptPlan")
    return sorted(params), sorted(results)


def header(interface: Interface) -> str:
    lines = [f"// {NOTICE}", "#pragma once", ""]
    lines += [
        f"#include <{name}>"
        for name in ("cstdint", "map", "optional", "string", "string_view", "variant", "vector")
    ]
    lines += ["", '#include "base/types.h"', "", "namespace llamarunner {"]
    for enum in interface.enums.values():
        values = ", ".join(map(_enumerator, enum.values))
        lines += ["", f"enum class {_name(enum.name)} : uint8_t {{ {values} }};"]
    for dictionary in interface.in_dependency_order():
        bases = ", ".join(_name(base.name) for base in dictionary.bases)
        lines += ["", f"struct {_name(dictionary.name)}{' : ' if bases else ''}{bases} {{"]
        lines += [*(_field(m, interface) for m in dictionary.own_members.values()), "};"]
    selectors = " || ".join(
        f"type == SamplerType::{_enumerator(kind)}"
        for kind, attributes in interface.samplers.items()
        if "Selects" in attributes
    )
    lines += [
        "",
        "// Whether a sampler of this type chooses the token, if it is not turned off.",
        f"constexpr bool selectsToken(SamplerType type) {{ return {selectors}; }}",
        "",
        "// Reads a method's parameters, which have been validated already.",
        "template <class Params> Params fromJson(std::string_view text);",
        "// Writes a method's result. Bytes that are not UTF-8 become U+FFFD.",
        "template <class Result> std::string toJson(const Result& result);",
        "",
        "}  // namespace llamarunner",
        "",
    ]
    return "\n".join(lines)


def _converter(dictionary: Dictionary) -> list[str]:
    name = _name(dictionary.name)
    if dictionary.is_result:
        return [
            f"template <> Json write(const {name}& value) {{",
            "  Json json = Json::object();",
            *(f'  writeKey(json, "{m.name}", value.{m.name});' for m in dictionary.members),
            "  return json;",
            "}",
        ]
    return [
        f"template <> void read(const Json& json, {name}& value) {{",
        *(f'  readKey(json, "{m.name}", value.{m.name});' for m in dictionary.core_members),
        "}",
    ]


def source(interface: Interface) -> str:
    lines = [f"// {NOTICE}", '#include "generated/idl.h"', "", '#include "base/json_codec.h"', ""]
    lines += ["namespace llamarunner {", "namespace codec {", ""]
    for enum in interface.enums.values():
        values = ", ".join(map(json.dumps, enum.values))
        lines.append(f"template <> Names names<{_name(enum.name)}>() {{ return {{{values}}}; }}")
    for dictionary in interface.in_dependency_order():
        lines += ["", *_converter(dictionary)]
    lines += ["", "}  // namespace codec", ""]
    params, results = _wire_types(interface)
    lines += [f"template {name} fromJson<{name}>(std::string_view);" for name in params]
    lines += [f"template std::string toJson(const {name}&);" for name in results]
    return "\n".join([*lines, "", "}  // namespace llamarunner", ""])
