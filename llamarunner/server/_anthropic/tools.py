"""A Messages request's tools."""

from typing import Any

from ..._errors import refusal
from ..._options.rules import OneOf
from .._http.exchange import Exchange
from .._http.fields import FLAG, OBJECT, TEXT, Fields
from .._requests.offers import LeftOut, description_of, is_called_directly

Json = dict[str, Any]

_MODES = {"auto": "auto", "any": "required", "none": "none"}
_HOSTED = ("web_search_", "web_fetch_", "code_execution_", "tool_search_", "advisor_", "wait_")


def _offered(tool: Fields, left_out: LeftOut) -> list[Json]:
    tool.pick("cache_control", "eager_input_streaming", "defer_loading")  # all are offered
    if (kind := tool.get("type", TEXT, "custom")) != "custom" or not is_called_directly(tool):
        left_out.add(tool, "programmatic" if kind == "custom" else kind)
        return []
    function = {
        "name": tool.require("name", TEXT),
        "description": description_of(tool),
        "parameters": tool.get("input_schema", OBJECT),
    }
    return [{"function": function | tool.pick("strict")}]


def _after_changes(tools: list[Json], changes: list[Fields], left_out: LeftOut) -> list[Json]:
    defined: dict[str, Json] = {}
    removed: set[str] = set()
    for change in changes:
        change.get("cache_control")
        tool, adds = change.nested("tool"), change.get("type") == "tool_addition"
        if tool.get("type") == "tool_definition":
            for each in _offered(tool.nested("definition"), left_out):
                defined[each["function"]["name"]] = each
                removed.discard(each["function"]["name"])
        elif tool.get("type") == "tool_reference":
            (removed.discard if adds else removed.add)(tool.require("name", TEXT))
        tool.pick_unread()  # an MCP server's tools are never offered
    tools = [each for each in tools if each["function"]["name"] not in defined]
    return [each for each in (*tools, *defined.values()) if each["function"]["name"] not in removed]


def read_tools(exchange: Exchange, changes: list[Fields]) -> Json:
    choice = exchange.body.nested("tool_choice")
    mode = choice.get("type", OneOf(*_MODES, "tool"), "auto")
    tools, left_out = [], LeftOut(exchange)
    for tool in exchange.body.nested_list("tools"):
        if (kind := tool.get("type", TEXT, "custom")) != "custom" and not kind.startswith(_HOSTED):
            raise refusal(tool.path("type"), f"{kind[:100]} has no schema here; give input_schema")
        tools += _offered(tool, left_out)
    # Those of the history are never refused, as the client could not take them back.
    tools = _after_changes(tools, changes, LeftOut(exchange))
    left_out.refuse_if_alone(tools, mode)
    return {
        "tools": tools,
        "tool_choice": _MODES.get(mode) or {"function": {"name": choice.require("name", TEXT)}},
        "parallel_tool_calls": not choice.get("disable_parallel_tool_use", FLAG),
    }
