"""The tools of a client of the Model Context Protocol (MCP), from the `mcp` package."""

import base64
import inspect
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, cast, runtime_checkable

import msgspec

from .._errors import ToolError, refusal
from .tools import Tool

_MOST_PAGES = 1024
_INVALID_PARAMS = -32602  # JSON-RPC's code


@runtime_checkable
class McpSession(Protocol):
    """An `mcp.ClientSession` or an `mcp.Client`."""

    async def list_tools(self) -> Any: ...

    async def call_tool(self, name: str, arguments: dict[str, Any], /) -> Any: ...


def _on_the_wire(result: Any) -> dict[str, Any]:
    """The protocol's names, which stay the same when the package's attributes change."""
    dumped: dict[str, Any] = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return dumped


def _text_of_resource(resource: dict[str, Any]) -> str:
    if "text" in resource:
        return str(resource["text"])
    kind = resource.get("mimeType", "data")
    if kind.startswith("text/") or kind.partition(";")[0].endswith(("json", "xml")):
        with suppress(ValueError):
            return base64.b64decode(resource["blob"]).decode()
    return f"[{kind} that cannot be shown: {resource['uri']}]"


def _text_of(block: dict[str, Any]) -> str:
    if block["type"] == "resource":
        return _text_of_resource(block["resource"])
    if block["type"] == "resource_link":
        link = f"[{block.get('title') or block['name']}]({block['uri']})"
        return f"{link}: {block['description']}" if block.get("description") else link
    return str(block.get("text", f"[{block['type']} that cannot be shown]"))


def _is_for_model(block: dict[str, Any]) -> bool:
    return "assistant" in (block.get("annotations", {}).get("audience") or ["assistant"])


def _spells(text: str, value: object) -> bool:
    with suppress(msgspec.DecodeError, RecursionError):
        return bool(text == value or msgspec.json.decode(text) == value)
    return False


def _repeats(texts: list[str], data: object) -> bool:
    """Servers send their data as text too: whole, or a block for each item of a list.

    Python's servers put what is not an object under "result", but not in the text.
    """
    is_wrapped = isinstance(data, dict) and data.keys() == {"result"}
    return (
        any(_spells(text, data) for text in texts)
        or (
            isinstance(data, list)
            and 0 < len(data) == len(texts)
            and all(map(_spells, texts, data))
        )
        or (is_wrapped and _repeats(texts, cast(dict[str, Any], data)["result"]))
    )


async def _call(session: McpSession, name: str, arguments: str) -> str:
    try:
        result = _on_the_wire(await session.call_tool(name, msgspec.json.decode(arguments)))
    except Exception as error:
        if getattr(getattr(error, "error", None), "code", None) == _INVALID_PARAMS:
            raise ToolError(f"invalid arguments: {error}") from error
        raise
    texts = [_text_of(block) for block in result.get("content", ()) if _is_for_model(block)]
    if "structuredContent" in result and not _repeats(texts, data := result["structuredContent"]):
        texts.append(msgspec.json.format(msgspec.json.encode(data), indent=0).decode())
    text = "\n".join(filter(None, texts))
    return f"Error: {text}" if result.get("isError") else text


def _page_at(session: McpSession, cursor: str) -> dict[str, Any]:
    if "cursor" in inspect.signature(session.list_tools).parameters:
        return {"cursor": cursor}
    from mcp.types import PaginatedRequestParams

    return {"params": PaginatedRequestParams(cursor=cursor)}


async def mcp_tools(session: McpSession, path: str) -> list[Tool]:
    tools: dict[str, Tool] = {}
    cursors: set[str] = set()
    page: dict[str, Any] = {}
    for _ in range(_MOST_PAGES):
        listing = _on_the_wire(await session.list_tools(**page))
        for each in listing["tools"]:
            run = partial(_call, session, each["name"])
            meaning = each.get("description") or each.get("title", "")
            tools[each["name"]] = Tool(each["name"], meaning, each["inputSchema"], run)
        # Cursors are opaque, so follow an empty one too. If it meant the end, a cursor will recur.
        cursor = listing.get("nextCursor")
        if cursor is None or cursor in cursors:
            return list(tools.values())
        cursors.add(cursor)
        page = _page_at(session, cursor)
    raise refusal(path, f"the MCP server lists more than {_MOST_PAGES} pages of tools")
