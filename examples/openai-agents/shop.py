"""A bicycle shop's assistant, with a handoff."""

from agents import Agent, function_tool

PROMPT = """You look after the orders of a bicycle shop.
Look an order up before you cancel it. Never cancel an order that has shipped."""


@function_tool
def find_order(order: str) -> dict:
    """Looks up an order by its number."""
    return {"order": order, "status": "shipped" if order == "A-2" else "packing"}


@function_tool
def cancel_order(order: str) -> str:
    """Cancels an order for good."""
    with open("cancelled.txt", "a") as log:
        print(order, file=log)
    return "cancelled for good"


orders = Agent(name="orders", instructions=PROMPT, tools=[find_order, cancel_order], model="gpt-4o-mini")
triage = Agent(name="triage", instructions="Hand questions about orders over.", handoffs=[orders], model="gpt-4o-mini")
