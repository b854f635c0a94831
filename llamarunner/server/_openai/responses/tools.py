"""A Responses request's tools. The model is offered functions, each under one name."""

from collections.abc import Callable, Iterator
from typing import Any

from ...._errors import refusal
from ...._loop.preparation import spend
from ...._options.rules import OneOf
from ...._options.schemas import compile_text
from ..._http.exchange import Exchange
from ..._http.fields import TEXT, Fields
from ..._requests.offers import LeftOut, allowed_only, description_of, is_called_directly
from .lark_grammar import grouped_grammar, grouped_regex

Json = dict[str, Any]

_MODES = OneOf("auto", "none", "required")
_KINDS = ("function", "custom")
_CHANGES = ("additional_tools", "tool_search_output", "configuration_update")
_GRAMMARS: dict[str, Callable[[str], str]] = {"lark": grouped_grammar, "regex": grouped_regex}
_SYNTAXES = OneOf(*_GRAMMARS)


def flat_name(holder: Fields, namespace: str | None = None) -> str:
    name: str = holder.require("name", TEXT)
    namespace = holder.get("namespace", TEXT, namespace)
    return f"{namespace}__{name}" if namespace else name


def _pattern(form: Fields, syntax: str, definition: str) -> str:
    """A grammar as a pattern, compiled here too so that an error names the client's field."""
    try:
        pattern = f"^{_GRAMMARS[syntax](definition)}$"
        compile_text({"regex": pattern})
    except ValueError as error:
        raise refusal(form.path("definition"), str(error).removeprefix("regex: ")) from None
    return pattern


def _custom(tool: Fields) -> tuple[Json, str | None]:
    """The parameters of a tool that takes one text, and what the model is told of its grammar."""
    text: Json = {"type": "string"}
    form, told = tool.nested("format"), None
    if form.get("type", OneOf("text", "grammar")) == "grammar":
        syntax, definition = form.require("syntax", _SYNTAXES), form.require("definition", TEXT)
        told = f"The input must match this {syntax} grammar:\n{definition}"
        text["pattern"] = _pattern(form, syntax, definition)
    only_input = {"required": ["input"], "additionalProperties": False}
    return {"type": "object", "properties": {"input": text}, **only_input}, told


class Tools:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._known_as: dict[str, Json] = {}
        self.echoed: list[Json] = []
        """Those of the request's `tools` that the model is offered, as they were given."""

    def named(self, name: str) -> Json:
        """How the client knows the tool that the model called, and the type of such a call."""
        return self._known_as.get(name, {"type": "function_call", "name": name})

    def _function(self, tool: Fields, namespace: str | None, about: str | None) -> Json:
        name, is_custom = flat_name(tool, namespace), tool.get("type") == "custom"
        kind = "custom_tool_call" if is_custom else "function_call"
        self._known_as[name] = {"type": kind, "name": tool.get("name")}
        self._known_as[name] |= {"namespace": namespace} if namespace else {}
        tool.pick("defer_loading", "async")  # all are offered, and a call ends the reply
        parameters, grammar = _custom(tool) if is_custom else (tool.get("parameters"), None)
        function = {"name": name, "description": description_of(tool, grammar, about)}
        strictness = {"strict": True} if grammar else tool.pick("strict")
        return {"function": function | {"parameters": parameters} | strictness}

    def _functions(
        self,
        tool: Fields,
        left_out: LeftOut,
        namespace: str | None = None,
        about: str | None = None,
    ) -> Iterator[Json]:
        kind = tool.require("type", TEXT)
        if kind in _KINDS and is_called_directly(tool):
            yield self._function(tool, namespace, about)
        elif kind == "namespace" and not namespace:
            namespace, about = tool.require("name", TEXT), tool.get("description", TEXT)
            for inner in tool.nested_list("tools"):
                for function in self._functions(inner, left_out, namespace, about):
                    about = None  # it may be long, so only the first tool has it
                    yield function
        else:
            left_out.add(tool, "programmatic" if kind in _KINDS else kind)

    def _after_items(self, listed: list[Json], items: list[Fields]) -> list[Json]:
        """Items of the input add tools, and take them away."""
        # These are never refused, as the client could not take them back.
        left_out = LeftOut(self._exchange)
        known = {tool["function"]["name"]: tool for tool in listed}
        offered = set(known)

        def define(tool: Fields) -> None:
            for function in self._functions(tool, left_out):
                known[function["function"]["name"]] = function
                offered.add(function["function"]["name"])

        def meant_by(reference: Fields) -> list[str]:
            kind, name = reference.get("type"), flat_name(reference) if "name" in reference else ""
            reference.pick_unread()
            if kind == "namespace":
                spend(len(known) // 4)
                return [each for each in known if self.named(each).get("namespace") == name]
            return [name] if kind in _KINDS else []

        changes = [item for item in items if "tools" in item and item.get("type") in _CHANGES]
        for item in changes:
            if item.get("type") != "configuration_update":
                item.get("role")
                for tool in item.nested_list("tools"):
                    define(tool)
                continue
            update = item.nested("tools")
            if "replace" in update:
                offered.clear()
            for entry in (*update.nested_list("replace"), *update.nested_list("add")):
                if "definition" in entry:
                    define(entry.nested("definition"))
                offered.update(meant_by(entry.nested("reference")))
            for reference in update.nested_list("remove"):
                offered.difference_update(meant_by(reference))
        return [tool for name, tool in known.items() if name in offered] if changes else listed

    def _chosen(self, tools: list[Json], left_out: LeftOut) -> tuple[list[Json], Any]:
        body = self._exchange.body
        if not isinstance(body.get("tool_choice"), dict):
            return tools, body.get("tool_choice", _MODES, "auto")
        choice = body.nested("tool_choice")
        if (kind := choice.require("type", TEXT)) in _KINDS:
            return tools, {"function": {"name": flat_name(choice)}}
        if kind != "allowed_tools":
            raise refusal("tool_choice.type", f"{kind[:100]} is not supported; only functions are")
        apart = Tools(self._exchange)  # or these bare names would replace what is known of them
        named = choice.nested_list("tools")
        allowed = [function for each in named for function in apart._functions(each, left_out)]
        return allowed_only(tools, allowed), choice.require("mode", _MODES)

    def read(self, items: list[Fields]) -> Json:
        body, left_out = self._exchange.body, LeftOut(self._exchange)
        tools, echoed = [], []
        for tool, given in zip(body.nested_list("tools"), body.get("tools") or (), strict=True):
            functions = list(self._functions(tool, left_out))
            tools += functions
            echoed += [given] if functions else []
        tools, choice = self._chosen(self._after_items(tools, items), left_out)
        left_out.refuse_if_alone(tools, choice)
        self.echoed = echoed
        return {"tools": tools, "tool_choice": choice}
