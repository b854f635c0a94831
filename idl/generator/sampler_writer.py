"""Writes the tables of samplers that request fields, flags and the `llm` plugin are built from."""

from typing import Any

from .model import INTEGER_RANGES, NOTICE, Interface, Member


def _keys(interface: Interface) -> list[Member]:
    return interface.dictionaries["LlamaSamplerConfig"].members


def _number_type(key: Member) -> str | None:
    return "int" if key.type.name in INTEGER_RANGES else {"float": "float"}.get(key.type.name)


def _sampler(attributes: dict[str, Any]) -> str:
    arguments = {
        "letter": attributes.get("Letter"),
        "names": tuple(attributes.get("Names", "").split()),
        "is_in_default_stack": "InDefaultStack" in attributes,
        "needs_one_of": tuple(attributes.get("NeedsOneOf", "").split()),
        "selects": "Selects" in attributes,
        "selects_with": attributes.get("Selects"),
    }
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items() if value)


def _field(key: Member) -> str:
    name = key.attributes["Field"]
    flags = key.attributes.get("Flags", "--" + name.replace("_", "-")).split()
    return f"{key.name!r}, {_number_type(key)}, {tuple(flags)}, {key.doc!r}"


def _keyword(key: Member) -> list[str]:
    kind = _number_type(key) or "Sequence[str]"
    return [f"    {key.attributes['Field']}: {kind} | None", f'    """{key.doc}"""']


def tables_module(interface: Interface) -> str:
    keys = _keys(interface)
    read_by = {
        k.name: tuple(k.attributes["ReadBy"].split()) for k in keys if "ReadBy" in k.attributes
    }
    defaults = {key.name: key.default for key in keys}
    return "\n".join(
        [
            f"# {NOTICE}",
            '"""Every type of sampler, and the field, flags and keyword of each of their keys."""',
            "",
            "from collections.abc import Sequence",
            "from typing import Any",
            "",
            "from typing_extensions import TypedDict",
            "",
            "from .sampler_facts import SamplerFacts, SamplingField",
            "",
            "SAMPLERS = {",
            *(f"{kind!r}: SamplerFacts({_sampler(a)})," for kind, a in interface.samplers.items()),
            "}",
            "SAMPLING_FIELDS = {",
            *(
                f"{key.attributes['Field']!r}: SamplingField({_field(key)}),"
                for key in keys
                if "Field" in key.attributes
            ),
            "}",
            f"SAMPLERS_READING: dict[str, tuple[str, ...]] = {read_by}",
            f"SAMPLER_DEFAULTS: dict[str, Any] = {defaults}",
            "class SamplingKeywords(TypedDict, total=False):",
            *(line for key in keys if "Field" in key.attributes for line in _keyword(key)),
        ]
    )


def plugin_module(interface: Interface) -> str:
    """The plugin must start without importing llamarunner, so it gets a table of its own."""
    lines = [
        f"# {NOTICE}",
        '"""The options that set one key of a sampler."""',
        "",
        "import llm",
        "from pydantic import ConfigDict, Field",
        "",
        "class SamplingOptions(llm.Options):",
        "    model_config = ConfigDict(defer_build=True)",
        "",
    ]
    for key in _keys(interface):
        if "Field" in key.attributes and (kind := _number_type(key)):
            value = f"Field(None, description={key.doc!r})"
            lines.append(f"    {key.attributes['Field']}: {kind} | None = {value}")
    return "\n".join(lines)
