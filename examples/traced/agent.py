"""An agent that traces itself with the Langfuse SDK. Under gate, its spans appear inside the turn that they answer."""

import re

from langfuse import get_client, observe
from opentelemetry import context, propagate

ORDERS = {"A-1": "delivered", "B-2": "on its way"}


def chat(request: dict) -> dict:
    # The metadata holds `traceparent` and `baggage`. A served agent extracts them from the request's headers.
    token = context.attach(propagate.extract(request["metadata"]))
    try:
        return answer(request["message"])
    finally:
        context.detach(token)


@observe(as_type="agent")
def answer(message: str) -> dict:
    found = re.search(r"\b[A-Z]-\d+\b", message)
    if not found:
        return {"reply": "What is your order number?"}
    status = find_order(order=found[0])
    get_client().update_current_span(metadata={"order": found[0]})
    return {"reply": f"Order {found[0]} is {status}." if status else f"I cannot find order {found[0]}."}


@observe(as_type="tool")
def find_order(order: str) -> str | None:
    return ORDERS.get(order)
