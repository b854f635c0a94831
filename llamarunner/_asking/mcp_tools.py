"""The tools of a client of the Model Context Protocol (MCP), from the `mcp` package."""

import inspect
from functools import partial
from typing import Any, Protocol, runtime_checkable

import msgspec

from .._errors import refusal
from .tools import Tool

_MOST_PAGES = 1024


@runtime_checkable
class McpSession(Protocol):
    """An `mcp.ClientSession` or an `mcp.Client`."""

    async def list_tools(self) -> Any: ...

    async def call_tool(self, name: str, arguments: dict[str, Any], /) -> Any: ...


def _on_the_wire(result: Any) -> dict[str, Any]:
    """The protocol's names, which stay the same when the package's attributes change."""
    dumped: dict[str, Any] = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return dumped


def _text_of(block: dict[str, Any]) -> str:
    source = block.get("resource", block)
    return str(source.get("text", source.get("uri", f"[{block['type']} that cannot be shown]")))


async def _call(session: McpSession, name: str, arguments: str) -> str:
    result = _on_the_wire(await session.call_tool(name, msgspec.json.decode(arguments)))
    text = "\n".join(map(_text_of, result.get("content", ())))
    if not text and "structuredContent" in result:
        text = msgspec.json.encode(result["structuredContent"]).decode()
    return f"Error: {text}" if result.get("isError") else text


def _page_at(session: McpSession, cursor: str) -> dict[str, Any]:
    if "cursor" in inspect.signature(session.list_tools).parameters:
        return {"cursor": cursor}
    from mcp.types import PaginatedRequestParams

    return {"params": PaginatedRequestParams(cursor=cursor)}


async def mcp_tools(session: McpSession, path: str) -> list[Tool]:
    tools: list[Tool] = []
    page: dict[str, Any] = {}
    for _ in range(_MOST_PAGES):
        listing = _on_the_wire(await session.list_tools(**page))
        for each in listing["tools"]:
            run = partial(_call, session, each["name"])
            tools.append(Tool(each["name"], each.get("description", ""), each["inputSchema"], run))
        if not (cursor := listing.get("nextCursor")):
            return tools
        page = _page_at(session, cursor)
    raise refusal(path, f"the MCP server lists more than {_MOST_PAGES} pages of tools")
