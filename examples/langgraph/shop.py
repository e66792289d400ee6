"""A bicycle shop's assistant."""

from langchain.agents import create_agent

PROMPT = """You look after the orders of a bicycle shop.
Look an order up before you cancel it. Never cancel an order that has shipped."""


def find_order(order: str) -> dict:
    """Looks up an order by its number."""
    return {"order": order, "status": "shipped" if order == "A-2" else "packing"}


def cancel_order(order: str) -> str:
    """Cancels an order for good."""
    with open("cancelled.txt", "a") as log:
        print(order, file=log)
    return "cancelled for good"


graph = create_agent("openai:gpt-4o-mini", tools=[find_order, cancel_order], system_prompt=PROMPT)
