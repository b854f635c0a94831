"""A shop's MCP server, which a test starts."""

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop", log_level="CRITICAL")


@server.tool()
def stock(item: str, shelf: int = 1) -> dict[str, int]:
    """Counts an item."""
    return {item: 10 * shelf}


@server.tool()
def refund() -> str:
    """Gives money back."""
    raise ToolError("the till is closed")


@server.tool()
def photo() -> Image:
    """Shows the shop."""
    return Image(data=b"picture", format="png")


if __name__ == "__main__":
    server.run()
