"""A bicycle shop's assistant, whose tools are on an MCP server."""

from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

PROMPT = """You look after the orders of a bicycle shop.
Look an order up before you cancel it. Never cancel an order that has shipped."""

orders = MCPToolset(Path(__file__).with_name("orders_server.py"))
agent = Agent("openai-chat:gpt-4o-mini", instructions=PROMPT, toolsets=[orders])
