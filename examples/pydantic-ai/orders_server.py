"""The shop's orders, as an MCP server."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("orders")


@server.tool()
def find_order(order: str) -> dict:
    """Looks up an order by its number."""
    return {"order": order, "status": "shipped" if order == "A-2" else "packing"}


@server.tool()
def cancel_order(order: str) -> str:
    """Cancels an order for good."""
    with open("cancelled.txt", "a") as log:
        print(order, file=log)
    return "cancelled for good"


if __name__ == "__main__":
    server.run()
