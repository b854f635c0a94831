"""Compiles JSON Schemas to GBNF grammars whose every sentence is valid.

A grammar may allow less than its schema does, but never more. The engine has a converter of its
own, but it skips what it does not know, and cannot bound a float.

The result travels inside the schema, under a key that validation drops and writes anew. So
canonical options pass again unchanged, and a caller cannot supply a grammar that way.
"""

from typing import Any

from ..._errors import OptionError
from ..rules import COMPILED_KEY
from .compiler import compile_schema
from .document import Document, Node
from .gbnf import Budget, Rules
from .outline import outline

_OBJECT = Node({"type": "object"}, "")


def compile_answer(schema: dict[str, Any]) -> None:
    document = Document(schema, "jsonSchema", Budget("jsonSchema"), strict=True)
    schema[COMPILED_KEY] = compile_schema(document, [document.root], Rules("s", document.budget))


def compile_tools(tools: list[dict[str, Any]]) -> None:
    budget = Budget("tools")
    for index, tool in enumerate(tools):
        strict, schema = tool["function"].get("strict", False), tool["function"].get("parameters")
        if not schema:
            continue
        document = Document(schema, f"tools[{index}].function.parameters", budget, strict=strict)
        compiled: dict[str, Any] = {"outline": _OBJECT.schema}
        try:
            compiled["outline"] = outline(document)
            rules = Rules(f"s{index}", budget)
            compiled |= compile_schema(document, [document.root, _OBJECT], rules)
        except OptionError:
            # The engine then enforces the outline.
            if strict:
                raise
        schema[COMPILED_KEY] = compiled
