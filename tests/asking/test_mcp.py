"""What a model is shown of an MCP server's results and tools."""

import base64

import mcp
import pytest
from mcp.server.lowlevel import Server
from mcp.server.mcpserver import MCPServer

from llamarunner._asking.mcp_tools import mcp_tools

from .script import Script, calls, results


def said(text, **more):
    return {"type": "text", "text": text} | more


def embedded(kind, data):
    blob = base64.b64encode(data).decode()
    return {"type": "resource", "resource": {"uri": "shop://a", "mimeType": kind, "blob": blob}}


def serving(result=None, pages=None):
    """`pages` has a tool's name and the next cursor, by cursor."""

    async def list_tools(_, params):
        name, cursor = (pages or {None: ("find", None)})[params.cursor if params else None]
        tool = mcp.types.Tool(name=name, input_schema={"type": "object"})
        return mcp.types.ListToolsResult(tools=[tool], next_cursor=cursor)

    async def call_tool(_, params):
        return mcp.types.CallToolResult.model_validate(result)

    return mcp.Client(Server("shop", on_list_tools=list_tools, on_call_tool=call_tool))


async def test_the_model_sees_a_results_text_and_its_data(runner):
    result = {"content": [said("Found 1 order.")], "structuredContent": {"id": 4711}}
    script = Script(calls(("find", {})), "Done.")
    async with serving(result) as client:
        await (chat := runner.chat(tools=client, logits_processor=script)).ask("Go.")
    assert results(chat) == ['Found 1 order.\n{"id": 4711}']
    assert "4711" in await runner.detokenize(script.prompts[1])


LINK = {"type": "resource_link", "uri": "shop://a", "name": "menu", "description": "Today's"}


@pytest.mark.parametrize(
    ("content", "data", "shown"),
    [
        ([], {"id": None}, '{"id": null}'),
        ([said("Found."), said('{"b":2,"a":1}')], {"a": 1, "b": 2}, 'Found.\n{"b":2,"a":1}'),
        ([said('{"a": 1}')], {"a": 1, "b": 2}, '{"a": 1}\n{"a": 1, "b": 2}'),
        ([LINK], None, "[menu](shop://a): Today's"),
        ([{"type": "resource", "resource": {"uri": "shop://a", "text": "Tea"}}], None, "Tea"),
        ([embedded("text/csv", "é,1".encode())], None, "é,1"),
        ([embedded("image/png", b"\x89")], None, "[image/png that cannot be shown: shop://a]"),
        ([{"type": "audio", "data": "", "mimeType": "a/b"}], None, "[audio that cannot be shown]"),
        ([said("Hi, user", annotations={"audience": ["user"]}), said("Done")], None, "Done"),
    ],
)
async def test_each_kind_of_content(content, data, shown):
    async with serving({"content": content, "structuredContent": data}) as client:
        [tool] = await mcp_tools(client, "tools")
        assert await tool.run("{}") == shown


@pytest.mark.parametrize(
    ("kind", "value", "shown"),
    [(str, "tea", "tea"), (int, 7, "7"), (list[str], ["a", "b"], "a\nb"), (bool, True, "true")],
)
async def test_what_a_python_server_sends_twice_is_shown_once(kind, value, shown):
    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool()
    def find() -> kind:
        return value

    async with mcp.Client(server) as client:
        [tool] = await mcp_tools(client, "tools")
        assert await tool.run("{}") == shown


@pytest.mark.parametrize("kind", ["Client", "ClientSession"])
@pytest.mark.parametrize(
    ("pages", "names"),
    [
        ({None: ("a", ""), "": ("b", "x"), "x": ("c", None)}, ["a", "b", "c"]),
        ({None: ("a", ""), "": ("a", "")}, ["a"]),
    ],
    ids=["goes on", "starts over"],
)
async def test_an_empty_cursor(kind, pages, names):
    async with serving(pages=pages) as client:
        tools = await mcp_tools(client if kind == "Client" else client.session, "tools")
    assert [tool.name for tool in tools] == names
