"""Which of a request's tools the model is offered, when some cannot be."""

import json
from typing import Any

from ..._errors import refusal
from .._http.exchange import Exchange
from .._http.fields import LIST, TEXT, Fields

Json = dict[str, Any]


def allowed_only(tools: list[Json], allowed: list[Json]) -> list[Json]:
    names = [tool["function"].get("name") for tool in allowed]
    return [tool for tool in tools if tool["function"].get("name") in names]


def description_of(tool: Fields, *more: str | None) -> str | None:
    """A tool's description with `more` appended, since templates have no other place for that."""
    texts = [tool.get("description", TEXT), *more]
    for name, label in (("input_examples", "Examples"), ("output_schema", "Returns")):
        if value := tool.get(name):
            texts.append(f"{label}: {json.dumps(value, ensure_ascii=False)}")
    return "\n".join(filter(None, texts)) or None


def is_called_directly(tool: Fields) -> bool:
    """False for a tool that only code run by the provider may call."""
    return "direct" in tool.get("allowed_callers", LIST, ["direct"])


class LeftOut:
    """Agents list tools that only their provider can run, and work without them."""

    def __init__(self, exchange: Exchange) -> None:
        self._service = exchange.service
        self._first: tuple[str, str] | None = None

    def add(self, tool: Fields, kind: str) -> None:
        tool.pick_unread()
        self._service.log_tool_left_out(kind)
        self._first = self._first or (tool.path("type"), kind[:100])

    def refuse_if_alone(self, offered: list[Json], choice: object) -> None:
        """With no tool at all, the model would invent what it was meant to look up."""
        if self._first and not offered and choice != "none":
            path, kind = self._first
            raise refusal(path, f"{kind} cannot be offered to the model, and no other tool is left")
